package soak

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/harness/internal/postgres"
	"github.com/redeliver/redeliver/models"
)

// Streams start short, since a short one that fails can be shrunk, and grow by a factor as long as they pass.
const (
	firstLength = 400
	growth      = 4
)

// streams runs long streams on two tracks in turn: on the soak's own lab, and on one whose server it crashes.
type streams struct {
	*soak
	main   *lab.Lab
	tracks []*track
	// closers end the second track's lab and server.
	closers []func()
}

// A track is a lab with what is known about the streams that it can take.
type track struct {
	lab      *lab.Lab // nil until it is needed
	restarts bool
	// sources are those still to be ruled out. fits is set once the first has been checked.
	sources       []source
	fits, inOrder bool
	length        int
	// each is the time that the last stream took for one event, with its reference.
	each time.Duration
}

func (t *track) String() string {
	if t.restarts {
		return "long streams with crashes of Postgres"
	}
	return "long streams"
}

func (s *soak) newStreams(l *lab.Lab, server *postgres.Server) *streams {
	all := &streams{soak: s, main: l}
	if s.StreamEvents <= 0 {
		return all
	}
	all.tracks = []*track{{lab: l, sources: s.sources(), length: firstLength}}
	switch {
	case !server.Owned():
		s.record.unobserved("crashes of Postgres: the server was given, and only one that redeliver starts is crashed")
	case l.Traits.Queue:
		s.record.unobserved("crashes of Postgres: they would strike the harness's own enqueueing too")
	default:
		all.tracks = append(all.tracks, &track{restarts: true, sources: s.sources(), length: firstLength})
	}
	return all
}

func (s *streams) close() {
	for _, end := range s.closers {
		defer end()
	}
}

// next runs a stream on the next track, and reports whether it is worth calling again.
func (s *streams) next(ctx context.Context) (more bool, err error) {
	if len(s.tracks) == 0 {
		return false, nil
	}
	t := s.tracks[0]
	s.tracks = s.tracks[1:]
	// A stream that the duration cuts off shows nothing.
	events := min(t.length, s.StreamEvents)
	if t.each > 0 {
		events = min(events, int(s.record.left()/2/t.each))
	}
	if events < min(firstLength, s.StreamEvents) {
		return true, nil
	}
	err = s.run(ctx, t, events)
	if doubt, ok := errors.AsType[*lab.Doubt](err); ok && ctx.Err() == nil {
		s.record.unobserved("%v: %s", t, doubt.Cause)
		return true, nil
	}
	s.tracks = append(s.tracks, t)
	return true, err
}

// run runs one stream. A Doubt means that the track can take none.
func (s *streams) run(ctx context.Context, t *track, events int) error {
	s.record.enter(fmt.Sprintf("a stream of %d events", events))
	if t.lab == nil {
		if err := s.openDurable(ctx, t); err != nil {
			return lab.Doubtf("%v", err)
		}
	}
	rig := t.lab.Rig()
	defer func() { _ = rig.Close() }()
	if err := t.choose(ctx, rig); err != nil {
		return err
	}
	random, began := s.plans.streamSeed(s.Search.Seed), time.Now()
	plan := t.load().plan(random, t.sources[0].lists(random, events))
	out, usable, err := tryCopies(ctx, rig, plan)
	if err != nil {
		return err
	}
	t.each = time.Since(began) / time.Duration(events)
	var failed bool
	if usable {
		failed, err = s.examineLong(ctx, rig, out, time.Since(began))
	}
	switch {
	case err != nil:
		return err
	case out.Undecided && !t.inOrder:
		t.inOrder = true
	case out.Undecided || len(out.Suspects) > 0 && !failed:
		t.sources, t.fits, t.inOrder, t.length = t.sources[1:], false, false, firstLength
	default:
		t.length = min(t.length*growth, s.StreamEvents)
		s.record.streamed(out.History)
	}
	return nil
}

func (s *streams) openDurable(ctx context.Context, t *track) error {
	server, err := postgres.OpenDurable(ctx, s.Postgres)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() { _ = server.Close() })
	if t.lab, err = lab.Open(ctx, server, s.spec); err != nil {
		return err
	}
	s.closers = append(s.closers, s.record.follow(t.lab, server))
	// It must not take for granted what the search has had to find out.
	if s.main.Habits.Background() {
		t.lab.FollowBackground()
	}
	if s.main.Habits.Cold() {
		t.lab.Habits.GoCold()
	}
	rig := t.lab.Rig()
	defer func() { _ = rig.Close() }()
	return rig.Learn(ctx)
}

// choose rules out sources until one fits.
func (t *track) choose(ctx context.Context, rig *lab.Rig) (err error) {
	for !t.fits && err == nil {
		if len(t.sources) == 0 {
			return lab.Doubtf("under new ids and keys, the events do not act as the samples do, or end in a way that depends on their order")
		}
		if t.fits, err = t.sources[0].fits(ctx, rig, !t.lab.Traits.Queue); !t.fits {
			t.sources = t.sources[1:]
		}
	}
	return err
}

func (t *track) load() load {
	l := load{steps: 1, batch: t.lab.Rules.Batch, repeats: !t.lab.Traits.Queue, workers: t.lab.Habits.Works(), inOrder: t.inOrder, restarts: t.restarts}
	steps := map[models.Actor]int{}
	for _, s := range t.lab.Clean.Steps {
		if _, _, delivery := s.Actor.Delivery(); delivery && s.Gated() {
			steps[s.Actor]++
			l.steps = max(l.steps, steps[s.Actor])
		}
	}
	return l
}

// streamed counts a long stream that was judged.
func (r *record) streamed(h *models.History) {
	keys := map[string]bool{}
	for _, e := range h.Plan.Events {
		keys[e.Key] = true
	}
	delete(keys, "")
	r.change(func(result *models.Result) {
		soak, events := result.Soak, len(h.Plan.Events)
		if soak.Streams, soak.Events = soak.Streams+1, soak.Events+events; events > soak.Longest {
			soak.Longest, soak.Keys = events, len(keys)
		}
		for _, s := range h.Steps {
			if len(s.Faults) > 0 && s.Faults[0].How == models.OfPostgres {
				soak.Restarts++
			}
		}
	})
}
