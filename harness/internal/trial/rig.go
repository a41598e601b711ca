// Package trial runs one plan from a clean database and records its history.
//
// A scheduler releases one step at a time. Deliveries run in the order of the
// queue and each to its end, background work drains between them, and only a
// hold, a lock or a wait that cannot be seen lets another actor go first.
package trial

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redeliver/redeliver/faults/gate"
	"github.com/redeliver/redeliver/faults/stub"
	"github.com/redeliver/redeliver/harness/internal/postgres"
	"github.com/redeliver/redeliver/harness/internal/redis"
	"github.com/redeliver/redeliver/harness/internal/snapshot"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
)

// A Subject is a consumer with all that its trials share.
type Subject struct {
	Target targets.Target
	Traits targets.Traits
	// Rules has its defaults filled in.
	Rules      models.Rules
	ModelQuery string
	Catalog    *snapshot.Catalog
	Habits     Habits
	// Restart crashes the server and brings it back. It is nil unless that may be done.
	Restart func(context.Context) error

	instances atomic.Int64
	// Samples counts the sample events.
	Samples int
	// took and slept sum up the quick trials.
	took, slept atomic.Int64
}

// Busy is the share of the quick trials' time that was not spent on waiting for background work.
func (s *Subject) Busy() float64 { return 1 - float64(s.slept.Load())/float64(s.took.Load()+1) }

// Options say how carefully a trial is run. The zero value is the quickest.
type Options struct {
	// Fresh starts new instances on new backends, and keeps their log.
	Fresh bool
	// Patience is real time granted to what cannot be seen: spread between the
	// attempts of a delivery that keeps being refused, and spent at the end on
	// watching for more work. Timing is learnt from such trials alone.
	Patience time.Duration
	// Until makes that watch last until it is closed.
	Until <-chan struct{}
	// Probe slows every step, and holds each new one long enough to see whether the ack waits for it.
	Probe bool
	// Shift moves every sequence on by its offset.
	Shift bool
	// Same, if set, compares the states before and after each delivery, to fill in Attempt.Idle.
	Same func(before, after models.State) bool
	// Movable picks the columns that time moves.
	Movable func(table, column string) bool
	// Idle lets all background work pass for that long, and learns its routines.
	Idle time.Duration
	// Timed counts the deliveries at the start of the plan whose work has been
	// timed in this order, and was seen to come in one go.
	Timed int
	// First ends the trial if the consumer hangs or dies before it has answered anything.
	First bool
	// Keep leaves the trial's writes in the database.
	Keep bool
	// Lead stands in for the deliveries that the plan begins with.
	Lead *Lead
}

// A Rig is a database with its gates and its warm instances. It runs one trial at a time.
type Rig struct {
	*Subject
	db      *postgres.Database
	gate    *gate.Gate
	tracker *snapshot.Tracker
	redis   *redis.Server
	stubs   []*stub.Service

	ctx      context.Context // of the instances
	stop     context.CancelFunc
	events   chan event
	shortcut shortcut
	// slots holds instance n at n. Chores run in slot 0.
	slots    []*instance
	starting sync.WaitGroup
}

// Open builds a rig on a database that the subject's catalog describes.
func Open(ctx context.Context, subject *Subject, db *postgres.Database) (_ *Rig, err error) {
	r := &Rig{Subject: subject, db: db, events: make(chan event, 64), shortcut: shortcut{poke: make(chan struct{}, 1)}}
	r.ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			err = errors.Join(err, r.Close())
		}
	}()
	if r.gate, err = gate.Open(ctx, db.Config()); err != nil {
		return nil, err
	}
	tracker, err := snapshot.Open(ctx, db.Config(), subject.Catalog)
	if err != nil {
		return nil, err
	}
	r.tracker = tracker
	if r.Rules.Redis {
		if r.redis, err = redis.Open(ctx); err != nil {
			return nil, err
		}
	}
	for _, effect := range r.Rules.Effects {
		r.stubs = append(r.stubs, stub.New(effect))
	}
	return r, nil
}

// Close stops everything that the rig started. The database stays.
func (r *Rig) Close() (err error) {
	r.killAll()
	r.stop()
	// A start that was given up on must get to kill what it started, unless it hangs.
	started := make(chan struct{})
	go func() { r.starting.Wait(); close(started) }()
	select {
	case <-started:
	case <-time.After(r.Rules.Timeout):
	}
	if r.gate != nil {
		err = r.gate.Close()
	}
	if r.tracker != nil {
		err = errors.Join(err, r.tracker.Close(context.Background()))
	}
	if r.redis != nil {
		err = errors.Join(err, r.redis.Close())
	}
	return err
}

// Retire stops the warm instances.
func (r *Rig) Retire() { r.killAll() }

// Tracker gives access to the rig's database between trials.
func (r *Rig) Tracker() *snapshot.Tracker { return r.tracker }

// Sequences lists the sources of serial ids: the database's, then each stub's call numbers.
func (s *Subject) Sequences() []models.Sequence {
	all := append([]models.Sequence(nil), s.Catalog.Sequences...)
	for i := range s.Rules.Effects {
		all = append(all, models.Sequence{Next: 1, Offset: callOffset(i)})
	}
	return all
}

func callOffset(effect int) int64 { return int64(99 - effect) }

// Run runs one trial. After an error other than ErrBackground the rig is of no further use.
func (r *Rig) Run(ctx context.Context, plan models.Plan, o Options) (*models.History, error) {
	if o.Fresh || r.Habits.get().cold {
		r.killAll()
	}
	if o.Fresh {
		r.gate.Refresh()
	}
	for i, service := range r.stubs {
		if service.Reset(1); o.Shift {
			service.Reset(1 + callOffset(i))
		}
	}
	if o.Shift {
		if err := r.tracker.ShiftSequences(ctx); err != nil {
			return nil, err
		}
	}
	t := newTrial(ctx, r, plan, o)
	if o.Lead != nil {
		t.resume(o.Lead)
	}
	err := t.run()
	if t.leave(err != nil); t.slept > 0 && o.Patience+o.Idle == 0 {
		r.took.Add(int64(t.now.Sub(t.history.State.Clock)))
		r.slept.Add(int64(t.slept))
	}
	if trouble := r.gate.Trouble(); trouble != nil {
		return nil, trouble
	}
	if err != nil && !errors.Is(err, ErrBackground) {
		return nil, err
	}
	if err := r.observe(ctx, t.history, o); err != nil {
		return nil, err
	}
	return t.history, err
}
