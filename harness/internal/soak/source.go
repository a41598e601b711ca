package soak

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/models"
)

// A source makes the events of long streams: list after list, each under new names.
type source struct {
	copier
	list func(*rand.Rand) []models.Event
}

// sources lists the ways to make events, the most varied first.
func (s *soak) sources() (all []source) {
	sql := s.spec.Schema + "\n" + s.spec.Rows
	var made [][]models.Event
	for _, c := range []copier{
		newCopier(everyName, true, sql), newCopier(everyName, false, sql),
		newCopier(unseededNames, true, sql), newCopier(unseededNames, false, sql), newCopier(idsAlone, false, sql),
	} {
		sample := c.copy(s.spec.Events, new(int))
		if slices.ContainsFunc(made, func(other []models.Event) bool { return reflect.DeepEqual(other, sample) }) {
			continue
		}
		made = append(made, sample)
		if streams := s.Search.Streams; streams != nil {
			all = append(all, source{c, func(random *rand.Rand) []models.Event { return streams.Example(random.Int()) }})
		}
		all = append(all, source{c, func(*rand.Rand) []models.Event { return s.spec.Events }})
	}
	return all
}

// lists returns copies with that many events in all.
func (s source) lists(random *rand.Rand, events int) (lists [][]models.Event) {
	for names, tries := 0, 10*events; events > 0 && tries > 0; tries-- {
		if list := s.list(random); len(list) > 0 {
			list = list[:min(len(list), events)]
			lists, events = append(lists, s.copy(list, &names)), events-len(list)
		}
	}
	return lists
}

// fits reports whether the consumer takes a source's copies as it takes their
// originals. No producer sent them, so they may break a promise that it rightly
// relies on, such as that no two events have the same version.
func (s source) fits(ctx context.Context, rig *lab.Rig, repeats bool) (bool, error) {
	var (
		random, names = rand.New(rand.NewPCG(1, 2)), 0
		copies        []models.Event
		expected      []string
	)
	for range 4 {
		list := s.list(random)
		out, err := rig.Try(ctx, lab.Case{Plan: models.Clean(list), Drawn: true})
		if err != nil {
			return false, err
		}
		copies, expected = append(copies, s.copy(list, &names)...), append(expected, courses(out.History)...)
	}
	clean := models.Clean(copies)
	// Duplicates that come late and out of order are where such a promise matters.
	late := clean.Clone()
	for _, d := range slices.Backward(clean.Deliveries) {
		late.Deliveries = append(late.Deliveries, d)
	}
	backward := models.Plan{Events: copies, Deliveries: late.Deliveries[len(copies):]}
	for i, plan := range []models.Plan{clean, backward, late} {
		if i == 2 && !repeats {
			break
		}
		out, usable, err := tryCopies(ctx, rig, plan)
		if !usable || len(out.Suspects) > 0 || i == 0 && !slices.Equal(courses(out.History), expected) {
			return false, err
		}
	}
	return len(copies) > 0, nil
}

// tryCopies tries a plan of made-up events, and keeps the suspects that their
// clean run does not share, as it may an invariant about the samples' amounts.
// If that run fails in any other way, the events are not usable.
func tryCopies(ctx context.Context, rig *lab.Rig, plan models.Plan) (out lab.Outcome, usable bool, err error) {
	if out, err = rig.Try(ctx, lab.Case{Plan: plan, Drawn: true}); err != nil || len(out.Suspects) == 0 {
		return out, err == nil, err
	}
	if usable, err = rig.Usable(ctx, plan.Events); usable {
		out.Suspects, err = rig.Judge(ctx, out.History, false)
	}
	return out, usable && err == nil, err
}

// courses tells, for each delivery of a clean run, how it was answered and which statements changed rows.
func courses(h *models.History) (all []string) {
	var did []map[string]bool
	for _, s := range h.Steps {
		switch last := len(did) - 1; {
		case s.Kind == models.Sent:
			did = append(did, map[string]bool{})
		case last >= 0 && s.Kind == models.Answered:
			did[last][s.Text] = true
		case last >= 0 && s.Kind == models.SQL && s.Wrote && s.Rows > 0:
			did[last][s.Fingerprint] = true
		}
	}
	for _, set := range did {
		all = append(all, fmt.Sprint(slices.Sorted(maps.Keys(set))))
	}
	return all
}
