package trial

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
)

// maxSilences ends a delivery sooner than max_attempts would, since each costs a whole time-out.
const maxSilences = 2

// answered takes what Deliver returned.
func (t *trial) answered(a *actor, answers []models.Answer, err error) {
	in := a.instance
	if !slices.Contains(t.active, a) {
		return // it had been given up on
	}
	if err != nil && in.exited() && a.warm && a.total == 0 && t.retract(a) {
		t.bury(in, "exited")
		return
	}
	if err != nil {
		answers = t.all(a, models.Nack, err.Error())
	} else {
		t.paused(a)
		t.wake(in)
	}
	if !answers[0].Outcome.Final() {
		in.refused, t.lastTrail = true, t.now
	}
	// Steps that the ack did not wait for are background work.
	for _, s := range t.steps {
		if s.actor == a && err == nil && !t.shared {
			t.reassign(s, answers[0].Outcome.Final())
		}
	}
	var struck []models.Fault
	if answers[0].Outcome.Final() || len(answers) > 1 {
		struck = t.strike(models.Point{Actor: a.name, Step: models.AtAck}, models.LostAck, models.Crash)
	}
	lost := len(struck) > 0
	if !lost {
		struck = t.strike(models.Point{Actor: a.name, Step: models.AfterAck}, models.Crash)
	}
	t.end(a, answers, lost, struck)
	switch {
	case len(struck) > 0 && struck[0].How == models.OfPostgres:
		t.restartPostgres()
	case slices.ContainsFunc(struck, func(f models.Fault) bool { return f.Kind == models.Crash }):
		t.bury(in, "killed")
	case in.exited() && t.deliveryOn(in) == nil:
		t.bury(in, "exited")
	}
}

// retract takes back a delivery that met an instance on its way out. Counting it
// would make the numbers of the later ones depend on how fast a process exits.
func (t *trial) retract(a *actor) bool {
	if t.shared || a.attempts[len(a.attempts)-1] != len(t.history.Attempts)-1 {
		return false
	}
	for _, id := range a.entry.Events {
		t.sent[id]--
	}
	if n := len(t.history.Steps) - 1; n >= 0 && t.history.Steps[n].Actor == a.name {
		t.history.Steps, t.position = t.history.Steps[:n], t.position-1
	}
	a.cancel()
	t.history.Attempts, t.active = t.history.Attempts[:a.attempts[0]], without(t.active, a)
	t.pushFront(a.entry)
	return true
}

// silence gives up on a delivery that has not answered in time.
func (t *trial) silence(a *actor) {
	detail := fmt.Sprintf("no answer within %v", a.spent.Round(t.Rules.Timeout/10))
	if t.Traits.SilenceHint != "" {
		detail += "; " + t.Traits.SilenceHint
	}
	a.entry.silences++
	t.learn(func(h *habits) { h.silent = true })
	keep := (t.Traits.Cumulative || t.Traits.Log) && !t.hasStep(a) && a.entry.Chore == ""
	t.end(a, t.all(a, models.Silence, detail), false, nil)
	if !keep {
		t.bury(a.instance, "killed")
		return
	}
	a.instance.spoilt, a.instance.refused = true, true
	for _, id := range a.entry.Events {
		if a.instance.unanswered[id] = true; t.Traits.Log {
			t.unblock(id)
		}
	}
}

// bury kills an instance, or clears up after one that has exited.
func (t *trial) bury(in *instance, how string) {
	t.record(in, models.Step{Kind: models.Died, Text: how})
	t.kill(in)
	t.steps = slices.DeleteFunc(t.steps, func(s *step) bool { return s.instance == in })
	t.holding = slices.DeleteFunc(t.holding, func(h *hold) bool { return h.step.instance == in })
	for a := t.deliveryOn(in); a != nil; a = t.deliveryOn(in) {
		t.end(a, t.all(a, models.Silence, "its instance was "+how), false, nil)
	}
	if t.stale = true; t.habits.background && in.slot > 0 {
		if how == "exited" && !in.awake && !t.disturbed {
			t.fail(&StartError{in.exit(), t.lastLog(in)})
		}
		t.owesTime = true
		t.touch()
		t.instance(in.slot)
	}
}

func (t *trial) lastLog(in *instance) string {
	var log []string
	for _, s := range t.history.Steps {
		if s.Instance == in.slot && s.Log != "" {
			log = append(log, s.Log)
		}
	}
	return strings.Join(log, "\n")
}

func (t *trial) all(a *actor, outcome models.Outcome, detail string) []models.Answer {
	return slices.Repeat([]models.Answer{{Outcome: outcome, Detail: detail}}, len(a.attempts))
}

// end closes a delivery, and queues again what has no final answer.
func (t *trial) end(a *actor, answers []models.Answer, lost bool, struck []models.Fault) {
	a.cancel()
	t.active = without(t.active, a)
	t.holding = slices.DeleteFunc(t.holding, func(h *hold) bool { return h.step.actor == a })
	for _, s := range t.steps {
		if s.actor == a { // what it leaves at the gates must still get its turn
			s.actor = cmp.Or(t.deliveryOn(a.instance), t.worker(a.instance))
		}
	}
	mark := models.Step{Kind: models.Answered, Actor: a.name, Faults: struck, Result: string(answers[0].Response)}
	var outcomes, again []string
	for i, index := range a.attempts {
		attempt, answer := &t.history.Attempts[index], answers[i]
		attempt.Answer, attempt.Lost, attempt.End = answer, lost, t.position
		if outcomes = append(outcomes, string(answer.Outcome)); answer.Detail != "" {
			mark.Error = answer.Detail
		}
		if lost || !answer.Outcome.Final() {
			// A broker forgets a message on its first ack, whichever copy that was for,
			// and keeps no two copies together for ever.
			if t.acked[attempt.Event] <= attempt.Start && !slices.Contains(again, attempt.Event) {
				again = append(again, attempt.Event)
			}
			continue
		}
		t.epoch++
		t.acked[attempt.Event] = t.position
		t.unblock(attempt.Event)
		t.cover(a.instance, answer.Covers)
	}
	mark.Text = strings.Join(outcomes, ", ")
	if len(slices.Compact(outcomes)) == 1 {
		mark.Text = outcomes[0]
	}
	t.record(a.instance, mark)
	t.passTurn(a)
	if t.Traits.Queue && len(again) > 0 && a.entry.Chore == "" { // sending it again could make a second job
		t.fail(fmt.Errorf("event %s could not be enqueued: %s", again[0], mark.Error))
	}
	hopeless := t.First && len(t.done) == 0 && (answers[0].Outcome == models.Silence || a.instance.exited())
	if hopeless {
		t.front, t.rest = nil, nil
	}
	if len(again) > 0 && (hopeless || !t.requeue(a, again)) {
		for _, i := range a.attempts {
			t.history.Attempts[i].Abandoned = slices.Contains(again, t.history.Attempts[i].Event)
		}
	}
	t.ended(a)
}

// cover counts as acked the events that the instance had left in silence.
func (t *trial) cover(in *instance, ids []string) {
	for _, id := range ids {
		if !in.unanswered[id] {
			continue
		}
		delete(in.unanswered, id)
		t.withdraw(id)
		for i, attempt := range slices.Backward(t.history.Attempts) {
			if attempt.Event == id {
				t.history.Attempts[i].Answer = models.Answer{Outcome: models.Ack}
				t.history.Attempts[i].End, t.history.Attempts[i].Covered = t.position, true
				break
			}
		}
	}
}

// requeue sends events to the back of the queue, and reports false if their attempts are used up.
func (t *trial) requeue(a *actor, again []string) bool {
	e := a.entry
	switch {
	case e.epoch != t.epoch:
		e.epoch, e.refusals, e.silences = t.epoch, 0, 0
	case a.overlapped || len(t.holding) > 0: // the other one may be why it is refused
		if e.refusals, e.silences = min(e.refusals+1, 2), 0; e.refusals == 2 && len(t.holding) > 0 {
			e.refusals = 0
			t.liftOldest()
		}
	default:
		if e.refusals++; e.refusals >= t.Rules.MaxAttempts || e.silences >= maxSilences {
			return false
		}
	}
	size := len(again)
	if t.plan.Split {
		size = 1
	}
	for ids := range slices.Chunk(again, size) {
		next := *e
		if next.urgent = false; e.Chore == "" {
			next.Events = ids
		}
		t.rest = append(t.rest, &next)
	}
	return true
}
