package trace

import (
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/words"
)

// An Actor is a delivery, a worker or a chore.
type Actor struct {
	Name  models.Actor
	Steps []*Step
	// Events are the ids that a delivery carried.
	Events []string
	// Answer is a delivery's Answered mark, or nil. Lost is set if the broker never got it.
	Answer *Step
	Lost   bool
	// Earlier is the previous delivery of the same event, or nil.
	Earlier *Actor
	// Duplicate is set if the event came again although no redelivery was due.
	Duplicate bool
}

// String is the actor's name, fit to show.
func (a *Actor) String() string { return Name(a.Name) }

// Name makes an actor's name fit to show. A long id loses its middle, as ids often differ only at the end.
func Name[T ~string](name T) string {
	runes := []rune(words.Line(string(name)))
	if len(runes) > 44 {
		return string(runes[:16]) + "…" + string(runes[len(runes)-16:])
	}
	return string(runes)
}

// Outcome is how a delivery was answered, or "".
func (a *Actor) Outcome() models.Outcome {
	if a.Answer == nil {
		return ""
	}
	return models.Outcome(a.Answer.Text)
}

// IsWorker reports whether the actor is an instance's background work.
func (a *Actor) IsWorker() bool {
	_, ok := a.Name.Worker()
	return ok
}

// IsChore reports whether the actor is a run of a chore.
func (a *Actor) IsChore() bool {
	return len(a.Events) == 0 && strings.HasPrefix(string(a.Name), "chore ")
}

// Running reports whether a delivery was still at work at a position.
func (a *Actor) Running(at int) bool {
	if a.Answer != nil && a.Outcome() != models.Silence {
		return a.Answer.Index > at
	}
	return a.Last() > at
}

// Echoes reports whether a is a redelivery that went just as the redelivery before it.
func (a *Actor) Echoes() bool {
	return a.Earlier != nil && a.Earlier.Earlier != nil && !a.Duplicate && slices.EqualFunc(a.Steps, a.Earlier.Steps, func(s, was *Step) bool {
		return s.Kind == was.Kind && s.Text == was.Text && s.Result == was.Result && s.Code == was.Code && len(s.Faults)+len(was.Faults) == 0
	})
}

// First is the position of the actor's first entry.
func (a *Actor) First() int { return a.Steps[0].Index }

// Last is the position of its last entry.
func (a *Actor) Last() int { return a.Steps[len(a.Steps)-1].Index }

// Overlaps reports whether a began before b had ended, and b before a had.
func (a *Actor) Overlaps(b *Actor) bool { return a.First() < b.Last() && b.First() < a.Last() }
