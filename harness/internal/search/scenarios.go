package search

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/internal/jsonleaf"
	"github.com/redeliver/redeliver/models"
)

// A role says what is to be done with a plan's history.
type role int

const (
	// leaf: nothing.
	leaf role = iota
	// swept: the focus gets every fault, and races with a duplicate of itself.
	swept
	// raced: the focus races with the delivery after it.
	raced
	// disturbed: it holds one disturbance, and depth 2 adds another.
	disturbed
	// retried: a fault has sent the focus behind another event, and depth 2 makes the two race.
	retried
	// renamed: the focus is a sample's body under a new id.
	renamed
)

// A job is a case with its place in the search.
type job struct {
	lab.Case
	role role
	// focus is the delivery that the scenario is about.
	focus models.Actor
}

func (s *search) job(r role, focus string, events []models.Event, deliveries ...[]models.Delivery) job {
	return job{
		Case:  lab.Case{Plan: models.Plan{Events: events, Deliveries: slices.Concat(deliveries...)}, Whole: len(events) == len(s.lab.Events)},
		role:  r,
		focus: models.DeliveryActor(focus, 1),
	}
}

// each delivers the events one by one, leaving out those named.
func each(events []models.Event, except ...string) []models.Delivery {
	return slices.DeleteFunc(models.Clean(events).Deliveries, func(d models.Delivery) bool { return slices.Contains(except, d.Events[0]) })
}

func then(ids ...string) (deliveries []models.Delivery) {
	for _, id := range ids {
		deliveries = append(deliveries, models.Deliver(id))
	}
	return deliveries
}

// later is the longest delay and then every chore.
func (s *search) later() (deliveries []models.Delivery) {
	if s.lab.Rules.MaxDelay > 0 {
		deliveries = append(deliveries, models.Delivery{Delay: s.lab.Rules.MaxDelay})
	}
	for _, chore := range s.lab.Rules.Chores {
		deliveries = append(deliveries, models.Delivery{Chore: chore.Name})
	}
	return deliveries
}

// usable returns the first of the lists that the consumer can take, or else all the samples.
func (s *search) usable(ctx context.Context, lists ...[]models.Event) ([]models.Event, error) {
	for _, events := range lists {
		if ok, err := s.rig.Usable(ctx, events); ok || err != nil {
			return events, err
		}
	}
	return s.lab.Events, nil
}

// scenarios returns the plans with no fault and no hold: the clean ones that
// the others are made from, the duplicates, and the reorderings.
func (s *search) scenarios(ctx context.Context) (jobs []job, err error) {
	all, seen := s.lab.Events, map[string]bool{}
	for i, e := range all {
		if kind := s.lab.Kinds[e.ID]; !seen[kind] {
			seen[kind] = true
			more, err := s.ofEvent(ctx, i)
			if err != nil {
				return nil, err
			}
			jobs = append(jobs, more...)
		}
	}
	first, rest := s.samples.pairs(s.lab.Kinds, s.lab.Ordered)
	more, err := s.ofPairs(ctx, first)
	if jobs, s.morePairs = append(jobs, more...), rest; !s.lab.Traits.Queue {
		// Events of one kind are swept once, but each is at least duplicated.
		var twice []models.Delivery
		for _, e := range all {
			twice = append(twice, then(e.ID, e.ID)...)
		}
		jobs = append(jobs, s.job(leaf, "", all, twice), s.job(leaf, "", all, each(all), s.later(), each(all)))
	}
	return jobs, err
}

func (s *search) ofEvent(ctx context.Context, i int) (jobs []job, err error) {
	all, id, traits := s.lab.Events, s.lab.Events[i].ID, s.lab.Traits
	end := i + 1
	if traits.Cumulative || traits.Log { // the next one's ack may cover it
		end = min(i+2, len(all))
	}
	events, err := s.usable(ctx, all[:end])
	if err != nil {
		return nil, err
	}
	jobs = append(jobs, s.job(swept, id, events, each(events)))
	if fresh, ok := underNewID(all[i], all); ok {
		j := s.job(renamed, fresh.ID, append(slices.Clone(events), fresh), each(events), then(fresh.ID))
		j.Whole, j.Watch = true, true
		jobs = append(jobs, j)
	}
	for _, chore := range s.lab.Rules.Chores {
		jobs = append(jobs, s.job(raced, id, events, each(events), []models.Delivery{{Chore: chore.Name}}))
	}
	if traits.Queue {
		return jobs, nil
	}
	jobs = append(jobs, s.job(disturbed, id, events, each(events), then(id)))
	if later := s.later(); later != nil {
		jobs = append(jobs, s.job(disturbed, id, events, each(events), later, then(id)))
	}
	more, err := s.ofBatches(ctx, i)
	return append(jobs, more...), err
}

// ofBatches puts an event in a batch with its neighbour, and sends them again in other groupings.
func (s *search) ofBatches(ctx context.Context, i int) (jobs []job, err error) {
	all := s.lab.Events
	if s.lab.Rules.Batch < 2 {
		return nil, nil
	}
	batch := func(ids ...string) []models.Delivery { return []models.Delivery{models.Deliver(ids...)} }
	i = max(min(i, len(all)-2), 0)
	events, err := s.usable(ctx, all[:min(i+2, len(all))])
	a, b := all[i].ID, all[min(i+1, len(all)-1)].ID
	before := each(events, a, b)
	if a != b {
		jobs = append(jobs,
			s.job(swept, a, events, before, batch(a, b)),
			s.job(disturbed, a, events, before, batch(a), batch(a, b)),
			s.job(disturbed, a, events, before, batch(a), batch(b, a)),
			s.job(disturbed, a, events, before, batch(a, b), batch(a, b)),
			s.job(disturbed, a, events, before, batch(a, b), batch(b)))
		before = slices.Concat(before, batch(a, a), batch(b))
	} else {
		before = slices.Concat(before, batch(a, a))
	}
	return append(jobs, s.job(leaf, a, events, before)), err
}

func (s *search) ofPairs(ctx context.Context, pairs []pair) (jobs []job, err error) {
	var related [][]models.Event
	for _, p := range pairs {
		related = append(related, s.samples.related(p))
	}
	if len(pairs) > 2*usualRigs || s.lab.Habits.Wait() > 50*time.Millisecond { // their references are made side by side
		clean := func(events []models.Event) lab.Case { return lab.Case{Plan: models.Clean(events)} }
		if _, err := Try(ctx, s.pool, slices.Values(related), clean, func([]models.Event, lab.Outcome) bool { return true }); err != nil {
			return nil, err
		}
	}
	for i, p := range pairs {
		events, err := s.usable(ctx, related[i], s.lab.Events[:p.second+1])
		if err != nil {
			return nil, err
		}
		first, second := s.lab.Events[p.first], s.lab.Events[p.second]
		a, b := first.ID, second.ID
		if !s.lab.Traits.Queue {
			late := s.job(disturbed, b, events, each(events), then(a))
			jobs = append(jobs, late)
		}
		if before := each(events, a, b); !s.lab.Ordered(first) || first.Key != second.Key {
			jobs = append(jobs, s.job(raced, a, events, before, then(a, b)), s.job(raced, b, events, before, then(b, a)))
		}
	}
	return jobs, nil
}

// underNewID returns an event's body as another event, if its id can be found in it or in its headers.
func underNewID(e models.Event, all []models.Event) (fresh models.Event, ok bool) {
	fresh = e
	for taken := true; taken; {
		if n, err := strconv.ParseInt(fresh.ID, 10, 64); err == nil {
			fresh.ID = strconv.FormatInt(n+1009, 10)
		} else if last := len(fresh.ID) - 1; len(fresh.ID) == 36 && fresh.ID[last] != 'f' && fresh.ID[8] == '-' {
			fresh.ID = fresh.ID[:last-3] + "ffff" // it stays a UUID
		} else {
			fresh.ID += "x"
		}
		taken = slices.ContainsFunc(all, func(other models.Event) bool { return other.ID == fresh.ID })
	}
	fresh.Headers = map[string]string{}
	for name, value := range e.Headers {
		if fresh.Headers[name] = value; value == e.ID {
			fresh.Headers[name] = fresh.ID
		}
	}
	// Other fields may hold the same value by chance, as small numbers do.
	leaves := slices.DeleteFunc(jsonleaf.All(e.Body), func(leaf jsonleaf.Leaf) bool {
		return leaf.Value != e.ID || slices.ContainsFunc(all, func(other models.Event) bool {
			return !slices.ContainsFunc(jsonleaf.All(other.Body), func(l jsonleaf.Leaf) bool { return l.Path == leaf.Path && l.Value == other.ID })
		})
	})
	if len(leaves) > 0 {
		fresh.Body = jsonleaf.Replace(e.Body, func(leaf jsonleaf.Leaf) (string, bool) { return fresh.ID, leaf == leaves[0] })
	}
	return fresh, len(leaves) > 0 || len(e.Headers) > 0
}
