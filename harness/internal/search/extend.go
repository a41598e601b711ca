package search

import (
	"iter"
	"slices"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/internal/sqltext"
	"github.com/redeliver/redeliver/models"
)

// A node is a plan that has run, with the steps at which one more disturbance can go.
type node struct {
	job
	// steps are the gated steps and the final answers, cut down to what is needed here.
	steps []*models.Step
	// sent counts each event's deliveries up to each step, for the event of that step.
	sent []int
	// after is the actor that began next after the focus, if any.
	after models.Actor
	// traced is set if the focus committed something and is delivered again.
	traced bool
	// trusting is set if an overtaker was acked on the strength of work that the held delivery had yet to
	// commit, or if the two shared an instance.
	trusting bool
	// typical is set on the first of the nodes that behaved alike.
	typical bool
}

// A move is one more disturbance.
type move struct {
	fault *models.Fault
	hold  *models.Hold
	// deliveries join the end of the queue.
	deliveries []models.Delivery
	split      bool
	// step is where it strikes, or nil.
	step *models.Step
}

func (m move) apply(j job, r role) job {
	j.role, j.Watch, j.Plan = r, false, j.Plan.Clone()
	j.Plan.Deliveries, j.Plan.Split = append(j.Plan.Deliveries, m.deliveries...), j.Plan.Split || m.split
	if m.fault != nil {
		j.Plan.Faults = append(j.Plan.Faults, *m.fault)
	}
	if m.hold != nil {
		j.Plan.Holds = append(j.Plan.Holds, *m.hold)
	}
	return j
}

// newNode keeps the steps from the focus on. In a disturbed plan it keeps only
// those that come after the disturbance, since a plan with an earlier one is
// reached from that one.
func (s *search) newNode(j job, h *models.History) *node {
	n := &node{job: j, trusting: len(j.Plan.Holds) > 0 && j.Plan.Holds[0].Together}
	from := slices.IndexFunc(h.Steps, func(step models.Step) bool { return step.Actor == j.focus })
	faulted := slices.IndexFunc(h.Steps, func(step models.Step) bool { return len(step.Faults) > 0 })
	held := slices.IndexFunc(h.Steps, func(step models.Step) bool { return step.Held })
	sent, committed := map[string]int{}, map[models.Actor]bool{}
	for i, step := range h.Steps {
		committed[step.Actor] = committed[step.Actor] || step.Committed && step.Kind == models.SQL
		if len(j.Plan.Holds) > 0 && i < held && step.Text == string(models.Ack) && step.Actor == j.Plan.Holds[0].Until.Actor && !committed[step.Actor] {
			n.trusting = n.trusting || slices.ContainsFunc(h.Steps[held:], func(later models.Step) bool { return later.Committed })
		}
		if step.Kind == models.Sent {
			for _, id := range step.Args {
				sent[id]++
			}
			if i > from && n.after == "" {
				n.after = step.Actor
			}
		}
		if step.Actor == j.focus {
			n.traced = n.traced && step.Text != string(models.Ack) || step.Committed
			n.traced = n.traced || step.Kind == models.Answered && len(step.Faults) > 0
		}
		id, _, delivery := step.Actor.Delivery()
		_, worker := step.Actor.Worker()
		answer := delivery && step.Kind == models.Answered && step.Text != string(models.Nack) && step.Text != string(models.Silence)
		early := i < from || i <= faulted || held >= 0 && i < held && step.Actor == h.Steps[held].Actor
		beyond := (j.role == swept || j.role == raced) && n.after != ""
		if !early && !beyond && (answer || step.Gated() && (delivery || worker)) {
			n.steps, n.sent = append(n.steps, s.intern(step)), append(n.sent, sent[id])
		}
	}
	return n
}

// intern returns the one copy of all steps that allow the same moves.
func (s *search) intern(step models.Step) *models.Step {
	key := spot{step.Point(), step.Kind, step.BlockedBy, step.Committed, step.InTx, step.Open, step.Beside, step.Held}
	if s.spots[key] == nil {
		s.spots[key] = &models.Step{
			Kind: step.Kind, Actor: step.Actor, Fingerprint: step.Fingerprint, Nth: step.Nth, BlockedBy: step.BlockedBy,
			Committed: step.Committed, InTx: step.InTx, Open: step.Open, Beside: step.Beside, Held: step.Held,
		}
	}
	return s.spots[key]
}

type spot struct {
	at                                  models.Point
	kind                                models.StepKind
	blockedBy                           models.Actor
	committed, inTx, open, beside, held bool
}

// faultsAt yields every fault at a node's steps.
func (s *search) faultsAt(n *node) iter.Seq[move] {
	return func(yield func(move) bool) {
		batches := slices.ContainsFunc(n.Plan.Deliveries, func(d models.Delivery) bool { return len(d.Events) > 1 })
		for _, step := range n.steps {
			all := faults.At(*step)
			if _, worker := step.Actor.Worker(); worker || s.lab.Rules.MaxDelay > 0 {
				all = append(all, models.Fault{Kind: models.Stall, At: step.Point()})
			}
			if step.Kind == models.Answered {
				if all = faults.AtAck(step.Actor); s.lab.Traits.Queue {
					continue
				}
			}
			for _, f := range all {
				// Whatever an instance did since its last commit dies with it, so a
				// crash at any later step ends as one right after that commit.
				if f.Kind == models.Crash && step.Gated() && !step.Committed && !s.Unpruned || f.Kind == models.Stall && (step.Held || !s.holdable(step)) {
					continue
				}
				if !yield(move{fault: &f, step: step}) || batches && !n.Plan.Split && plainest(f) && !yield(move{fault: &f, step: step, split: true}) {
					return
				}
			}
		}
	}
}

// holdable leaves out BEGIN. It takes neither lock nor snapshot, so a hold there ends as one at the next step.
func (s *search) holdable(step *models.Step) bool {
	return step.Gated() && (s.Unpruned || !sqltext.IsBegin(step.Fingerprint))
}

// holdsAt yields the ways to hold a step until a point, after adding deliveries to the plan.
func (s *search) holdsAt(step *models.Step, until models.Point, deliveries []models.Delivery, yield func(move) bool) bool {
	if !s.holdable(step) || step.Held {
		return true
	}
	autocommit := step.Kind == models.SQL && step.Committed && !step.InTx
	return yield(move{hold: &models.Hold{At: step.Point(), Until: until}, deliveries: deliveries, step: step}) &&
		(!autocommit || yield(move{hold: &models.Hold{At: step.Point(), Until: until, Inside: true}, deliveries: deliveries, step: step}))
}

// overlaps yields the ways in which a duplicate, or another instance's worker, can overtake a node's steps.
func (s *search) overlaps(n *node) iter.Seq[move] {
	return func(yield func(move) bool) {
		for i, step := range n.steps {
			id, _, delivery := step.Actor.Delivery()
			sent := n.sent[i]
			if instance, worker := step.Actor.Worker(); worker {
				if s.lab.Habits.Polls() && !s.holdsAt(step, models.Point{Actor: models.WorkerActor(1 + instance%2)}, nil, yield) {
					return
				}
				id, sent, _ = n.focus.Delivery()
			}
			if s.lab.Traits.Queue || !delivery && len(n.Plan.Faults)+len(n.Plan.Holds) > 0 {
				continue
			}
			duplicate := models.Deliver(id)
			if at := slices.IndexFunc(n.Plan.Deliveries, func(d models.Delivery) bool { return len(d.Events) > 0 && d.Events[0] == id }); at >= 0 {
				duplicate = n.Plan.Deliveries[at]
			}
			if !s.holdsAt(step, models.Point{Actor: models.DeliveryActor(id, sent+1)}, []models.Delivery{duplicate}, yield) {
				return
			}
		}
	}
}

// races yields the ways in which the delivery after the focus can overtake it.
func (s *search) races(n *node) iter.Seq[move] {
	return func(yield func(move) bool) {
		for _, step := range n.steps {
			if _, worker := step.Actor.Worker(); n.after != "" && (worker || step.Actor == n.focus) &&
				!s.holdsAt(step, models.Point{Actor: n.after}, nil, yield) {
				return
			}
		}
	}
}

// onOneInstance yields the races among moves again, with both deliveries on one
// instance, where they can trip over a shared connection or variable.
func (s *search) onOneInstance(moves iter.Seq[move]) iter.Seq[move] {
	return func(yield func(move) bool) {
		for m := range moves {
			_, _, delivery := m.hold.At.Actor.Delivery()
			if _, _, overtaker := m.hold.Until.Actor.Delivery(); delivery && overtaker && !m.hold.Inside && !s.lab.Traits.Serial {
				if m.hold.Together = true; !yield(m) {
					return
				}
			}
		}
	}
}

// plainest reports whether a fault is the most ordinary of its kind.
func plainest(f models.Fault) bool {
	return f.How == "" || f.How == models.Close || f.How == models.SerializationFailure
}
