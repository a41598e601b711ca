package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/words"
)

// A Step is an entry of the timeline.
type Step struct {
	models.Step
	Op
	// Index is the step's position. Done is where it ended: at its Woke mark, if it has one.
	Index, Done int
	// By is nil for a mark that belongs to no actor, and Tx for any mark.
	By *Actor
	Tx *Tx
	// Elsewhere is set if it starts work on another connection while its delivery has a transaction open.
	Elsewhere bool
	// Before and After are the actor's neighbouring entries, or nil.
	Before, After *Step
	// Resumes is the step that a Woke mark ends.
	Resumes *Step
}

// Struck reports whether a fault of one of the kinds struck at the step.
func (s *Step) Struck(kinds ...models.FaultKind) bool {
	return slices.ContainsFunc(s.Faults, func(f models.Fault) bool { return slices.Contains(kinds, f.Kind) })
}

// Failed reports whether a gated step ended in an error or never ran.
func (s *Step) Failed() bool {
	return s.Gated() && (s.Code != "" || s.Error != "" && s.Result == "" || s.Struck(models.CutBefore, models.SQLError))
}

// Unheard reports whether a fault kept the step's reply from the consumer.
func (s *Step) Unheard() bool {
	return s.Gated() && slices.ContainsFunc(s.Faults, func(f models.Fault) bool {
		return f.Kind == models.CutAfter || f.Kind == models.Crash || f.How == models.Timeout || f.How == models.LimitData
	})
}

// Lasts reports whether the step changed something for good.
func (s *Step) Lasts() bool {
	return s.Tx != nil && s.Tx.Committed && !s.Failed() && s.Verb != Commit && (s.Wrote || s.Committed)
}

// Label names a gated step in a few words, such as "UPDATE accounts".
func (s *Step) Label() string {
	switch s.Verb {
	case Begin, Commit, Rollback:
		return string(s.Verb)
	case Select:
		return "SELECT FROM " + s.Object()
	case Insert:
		return "INSERT INTO " + s.Object()
	case Delete:
		return "DELETE FROM " + s.Object()
	case Update:
		return "UPDATE " + s.Object()
	case Call:
		return "the call to " + s.Object()
	case Redis:
		return "Redis " + words.Clip(words.Line(strings.ToUpper(s.Text)), 20)
	default:
		// What comes before the arguments, as in SELECT pg_advisory_lock().
		name, _, called := strings.Cut(s.Text, "(")
		if name = words.Clip(words.Line(name), 40); called {
			return name + "()"
		}
		return name
	}
}

// String refers to the step by its position, counted from 1.
func (s *Step) String() string {
	if s.Gated() {
		return fmt.Sprintf("%s (step %d)", s.Label(), s.Index+1)
	}
	return fmt.Sprintf("step %d", s.Index+1)
}

// Object is the step's table or service, fit to show.
func (s *Step) Object() string { return words.Clip(words.Line(s.Table), 63) }
