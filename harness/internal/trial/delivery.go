package trial

import (
	"context"
	"fmt"
	"slices"

	"github.com/redeliver/redeliver/models"
)

// wantsDelivery reports whether it is the turn of the queue's next entry.
func (t *trial) wantsDelivery() bool {
	next := t.peek()
	switch {
	case next == nil || t.starts() || t.trailing():
		return false
	case t.plan.Free > 0:
		// One that keeps being refused is tried alone, where a refusal is its own fault.
		refused := func(a *actor) bool { return a.entry.refusals >= 2 && a.entry.epoch == t.epoch }
		return len(t.active) == 0 || len(t.active) < t.plan.Free && !refused(&actor{entry: next}) && !slices.ContainsFunc(t.active, refused)
	case len(t.turns) > 0:
		return t.sent[t.turns[0]] == 0
	case slices.ContainsFunc(t.active, func(a *actor) bool { return !t.isHeld(a) }):
		return false
	case next.urgent || slices.ContainsFunc(t.holding, t.awaitsDelivery):
		return true
	}
	return !t.dirty && len(t.holding) == 0
}

// deliver sends the queue's next entry, unless it has to wait.
func (t *trial) deliver() bool {
	e := t.peek()
	if e.Delay > 0 {
		t.pop()
		t.delay(e.Delay)
		return true
	}
	if t.backOff(e) {
		return true
	}
	slot := 0
	if e.Chore == "" {
		slot = t.freeSlot()
	}
	in := t.instance(slot)
	if in.target == nil || !t.due(e.notBefore) {
		return false
	}
	t.pop()
	a := &actor{instance: in, entry: e, counts: map[string]int{}, since: t.now, warm: in.used, last: -1}
	if t.shared { // it may wait for a connection, which it does not on an instance of its own
		a.lastKey = "shared"
	}
	batch := t.messages(a)
	t.record(in, models.Step{Kind: models.Sent, Actor: a.name, Args: e.Events})
	if e.epoch != t.epoch {
		e.epoch, e.refusals, e.silences = t.epoch, 0, 0
	}
	var ctx context.Context
	ctx, a.cancel = context.WithCancel(t.ctx)
	in.used, t.active = true, append(t.active, a)
	for _, other := range t.active {
		other.overlapped = other.overlapped || len(t.active) > 1
	}
	go func() {
		answers, err := in.target.Deliver(ctx, batch)
		if err == nil && len(answers) != len(batch) {
			err = fmt.Errorf("%d answers to %d messages", len(answers), len(batch))
		}
		in.send(event{instance: in, actor: a, answers: answers, err: err})
	}()
	return true
}

// messages names a new actor, and opens an attempt for each message that it gets.
func (t *trial) messages(a *actor) (batch []models.Message) {
	open := func(attempt models.Attempt) {
		attempt.Actor, attempt.Start = a.name, t.position
		a.attempts, t.history.Attempts = append(a.attempts, len(t.history.Attempts)), append(t.history.Attempts, attempt)
	}
	if chore := a.entry.Chore; chore != "" {
		t.runs[chore]++
		a.name = models.ChoreActor(chore, t.runs[chore])
		open(models.Attempt{Chore: chore})
		return []models.Message{{Event: models.Event{ID: chore}}}
	}
	a.name = models.DeliveryActor(a.entry.Events[0], t.sent[a.entry.Events[0]]+1)
	for _, id := range a.entry.Events {
		t.sent[id]++
		open(models.Attempt{Event: id})
		batch = append(batch, models.Message{
			Event: t.plan.Events[t.place[id]], Attempt: t.sent[id], Seq: t.place[id] + 1, Calm: len(t.plan.Faults) == 0,
		})
	}
	return batch
}

// freeSlot picks the instance for a delivery. Overlapping ones go to different
// instances, except in a free trial, where two instances share them.
func (t *trial) freeSlot() int {
	if t.plan.Free > 0 && !t.Traits.Serial {
		return 1 + len(t.history.Attempts)%2
	}
	if i := slices.IndexFunc(t.holding, func(h *hold) bool { return h.together }); i >= 0 {
		return t.holding[i].step.instance.slot
	}
	for slot := 1; ; slot++ {
		if slot >= len(t.slots) || t.deliveryOn(t.slots[slot]) == nil && !t.isHeld(t.workers[slot]) {
			return slot
		}
	}
}

// deliveryOn returns the instance's oldest delivery in flight, preferring one with no step at a gate.
func (t *trial) deliveryOn(in *instance) (found *actor) {
	for _, a := range t.active {
		if a.instance == in && (found == nil || t.hasStep(found) && !t.hasStep(a) || t.isHeld(found) && !t.isHeld(a)) {
			found = a
		}
	}
	return found
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}
