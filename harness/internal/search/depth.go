package search

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/models"
)

// pairsTogether is how many pairs of events also race within one instance.
const pairsTogether = 2

// depth1 tries every single disturbance, and reports whether it got through them all.
func (s *search) depth1(ctx context.Context) (bool, error) {
	scenarios, err := s.scenarios(ctx)
	if err != nil {
		return false, err
	}
	var overlaps, others, together []job
	if s.lab.Habits.Works() { // such trials are slow, so only those that the faults are made from go first
		scenarios, others = split(scenarios, func(j job) bool { return j.role == swept || j.role == raced })
	}
	if done, err := s.phase(ctx, "depth 1", len(scenarios), slices.Values(scenarios)); !done {
		return false, err
	}
	pairs := 0
	for _, n := range s.nodes {
		switch n.role {
		case swept:
			overlaps = append(overlaps, extend(n, disturbed, s.overlaps(n))...)
			others = append(others, extend(n, disturbed, s.faultsAt(n))...)
			together = append(together, extend(n, disturbed, s.onOneInstance(s.overlaps(n)))...)
		case raced:
			overlaps = append(overlaps, extend(n, disturbed, s.races(n))...)
			if pairs++; pairs <= pairsTogether {
				together = append(together, extend(n, disturbed, s.onOneInstance(s.races(n)))...)
			}
		}
	}
	jobs := slices.Concat(others, overlaps, together)
	if s.lab.Habits.Works() { // and then their likeliest bug
		atAck, rest := split(jobs, func(j job) bool { return len(j.Plan.Faults) > 0 && j.Plan.Faults[0].At.Step == models.AfterAck })
		jobs = slices.Concat(atAck, rest)
	}
	if done, err := s.phase(ctx, "depth 1", len(jobs), slices.Values(jobs)); !done {
		return false, err
	}
	return s.deadlocks(ctx, "depth 1")
}

func split(jobs []job, first func(job) bool) (firsts, rest []job) {
	return slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return !first(j) }), slices.DeleteFunc(jobs, first)
}

func extend(n *node, r role, moves iter.Seq[move]) (jobs []job) {
	for m := range moves {
		jobs = append(jobs, m.apply(n.job, r))
	}
	return jobs
}

// deadlocks runs each plan that deadlocked again, with the other victim.
func (s *search) deadlocks(ctx context.Context, phase string) (bool, error) {
	jobs := s.victims
	s.victims = nil
	return s.phase(ctx, phase, len(jobs), slices.Values(jobs))
}

// remember keeps what the next depth needs of a trial.
func (s *search) remember(j job, h *models.History) {
	if j.Drawn || len(h.Missed) > 0 {
		return
	}
	if j.Plan.Victim == "" {
		for _, victim := range trial.Victims(h) {
			other := j
			other.Plan.Victim = victim
			s.victims = append(s.victims, other)
		}
	}
	if j.role == leaf || j.role == renamed || j.role == disturbed && s.Depth < 2 {
		return
	}
	// An overtaker that waited in the database got past the instance's memory, so the races between instances cover it.
	if len(j.Plan.Holds) > 0 && j.Plan.Holds[0].Together && slices.ContainsFunc(h.Steps, func(s models.Step) bool { return s.BlockedBy != "" }) {
		return
	}
	if s.result.Depth == 0 { // depth 2 reads it while its trials come in
		s.noteHandling(h)
	}
	n := s.newNode(j, h)
	var behaviour strings.Builder
	for _, step := range h.Steps {
		if j.role == swept {
			s.usual[statementOf(&step)] = true
		}
		if len(step.Faults) > 0 && s.redundant(step.Faults[0], &step) {
			return
		}
		fmt.Fprint(&behaviour, step.Kind, step.Fingerprint, min(step.Rows, 1), step.Code != "", step.InTx, step.Committed, step.Held, step.Instance)
	}
	key := hash(behaviour.String())
	n.typical, s.behaviours[key] = !s.behaviours[key], true
	s.nodes = append(s.nodes, n)
}

// depth2 tries every two disturbances together, with the samples in between.
func (s *search) depth2(ctx context.Context) (bool, error) {
	// A fault sends one of a pair behind the other. That is two already, and their race builds on it.
	late, err := s.ofPairs(ctx, s.morePairs)
	if err != nil {
		return false, err
	}
	done := 0
	for round := range 3 {
		nodes := s.nodes[done:]
		done = len(s.nodes)
		total := len(late)
		for _, n := range nodes {
			for range s.seconds(n, round > 0) {
				total++
			}
		}
		jobs := func(yield func(job) bool) {
			for rank := range ranks {
				for _, n := range nodes {
					for r, m := range s.seconds(n, round > 0) {
						if s.rank(n, m) == rank && !yield(m.apply(n.job, r)) {
							return
						}
					}
				}
			}
			slices.Values(late)(yield)
		}
		if ok, err := s.phase(ctx, "depth 2", total, s.withSamples(jobs)); !ok {
			return false, err
		}
		late = nil
	}
	return s.deadlocks(ctx, "depth 2")
}

// seconds yields a node's moves at depth 2, each with the role of the plan that it gives.
// A pair that depth 1 left over is late, and has its races still to come.
func (s *search) seconds(n *node, late bool) iter.Seq2[role, move] {
	return func(yield func(role, move) bool) {
		all := func(r role, moves iter.Seq[move]) bool {
			for m := range moves {
				pruned := m.fault != nil && (s.redundant(*m.fault, m.step) || s.tooLate(n, m))
				if !pruned && !yield(r, m) {
					return false
				}
			}
			return true
		}
		switch n.role {
		case raced:
			_ = (!late || all(disturbed, s.races(n))) && all(retried, s.faultsAt(n))
		case retried:
			all(leaf, s.retryRaces(n))
		case disturbed:
			_ = all(leaf, s.faultsAt(n)) && all(leaf, s.schedules(n)) && all(leaf, s.repeats(n))
		}
	}
}

// schedules yields the holds that can join a node's disturbance.
func (s *search) schedules(n *node) iter.Seq[move] {
	switch {
	case len(n.Plan.Holds) > 0 && n.Plan.Holds[0].Together:
		return func(func(move) bool) {}
	case len(n.Plan.Holds) > 0:
		return s.preemptions(n)
	case len(n.Plan.Faults) > 0:
		return s.overlaps(n)
	}
	return s.races(n)
}

// preemptions yields the second preemptions of a race: the overtaker is stopped
// in its turn, or the one that was held is held again after it has freed a lock.
func (s *search) preemptions(n *node) iter.Seq[move] {
	first := n.Plan.Holds[0]
	return func(yield func(move) bool) {
		waited := slices.ContainsFunc(n.steps, func(step *models.Step) bool { return step.BlockedBy != "" })
		for _, step := range n.steps {
			switch {
			case step.Actor != first.At.Actor:
				if !s.holdsAt(step, models.Point{Actor: first.At.Actor}, nil, yield) {
					return
				}
			case waited:
				if !s.holdsAt(step, first.Until, nil, yield) {
					return
				}
			}
		}
	}
}

// retryRaces yields the races between a faulted delivery's clean-up or retry and
// the event after it. If the fault left no trace, those are the races of depth 1.
func (s *search) retryRaces(n *node) iter.Seq[move] {
	return func(yield func(move) bool) {
		id, attempt, _ := n.focus.Delivery()
		for _, step := range n.steps {
			switch {
			case step.Actor == n.focus && !s.holdsAt(step, models.Point{Actor: n.after}, nil, yield):
				return
			case step.Actor == n.after && (n.traced || s.Unpruned) && !s.holdsAt(step, models.Point{Actor: models.DeliveryActor(id, attempt+1)}, nil, yield):
				return
			}
		}
	}
}

// repeats yields what can follow a fault or a race: a late duplicate, and time before the redelivery.
func (s *search) repeats(n *node) iter.Seq[move] {
	var moves []move
	if id, _, _ := n.focus.Delivery(); len(n.Plan.Faults)+len(n.Plan.Holds) > 0 && !s.lab.Traits.Queue {
		moves = append(moves, move{deliveries: then(id)})
		if later := s.later(); later != nil {
			moves = append(moves, move{deliveries: later}, move{deliveries: append(later, then(id)...)})
		}
	}
	return slices.Values(moves)
}

// withSamples lets every eighth job be a sample, while there are any left.
func (s *search) withSamples(jobs iter.Seq[job]) iter.Seq[job] {
	return func(yield func(job) bool) {
		n := 0
		for j := range jobs {
			if n++; !yield(j) || n%8 == 0 && s.drawn < s.Samples && !yield(s.sample()) {
				return
			}
		}
	}
}

func (s *search) sample() job {
	s.drawn++
	return job{Case: s.sampler.Case(uint64(s.drawn))}
}

func (s *search) remainingSamples(yield func(job) bool) {
	for s.drawn < s.Samples && yield(s.sample()) {
	}
}
