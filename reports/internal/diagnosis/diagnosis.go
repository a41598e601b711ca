// Package diagnosis names the mistake behind a violation. It goes by what the
// history shows and never by what things are called, and where no rule fits it
// says nothing.
package diagnosis

import (
	"fmt"
	"slices"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/trace"
)

// A Cause is a kind of mistake.
type Cause struct {
	Name string
	// Gist says in a clause what it leads to.
	Gist string
	Fix  string
	// Strategy is the catalog's safe strategy that shows the fix.
	Strategy string
}

// A Finding is a cause and the evidence for it.
type Finding struct {
	Cause
	// Text explains it, and refers to steps by their position counted from 1.
	Text string
	// Steps are the positions of the statements involved.
	Steps []int
}

// maxSteps bounds the histories that are diagnosed. A shrunk one is far shorter,
// and in a longer one a pattern may well be a coincidence.
const maxSteps = 400

// Of returns the cause of v, whose history is t, or nil.
func Of(v models.Violation, t *trace.Trace) *Finding {
	if len(t.Steps) > maxSteps {
		return nil
	}
	e := evidence{v, t}
	for _, rule := range e.rules() {
		if f := rule(); f != nil {
			return f
		}
	}
	return nil
}

// evidence is what the rules go by.
type evidence struct {
	models.Violation
	*trace.Trace
}

// rules lists those that can explain the violation, the most specific first.
func (e evidence) rules() []func() *Finding {
	switch {
	case e.Property == models.Completes:
		return []func() *Finding{e.stuckClaim}
	case e.Property == models.SameResponse:
		return []func() *Finding{e.answerNotKept}
	case e.Property == models.Converges:
		return []func() *Finding{e.staleOverwrite}
	case e.Kind == models.Duplicated && e.Property != models.Invariants:
		return []func() *Finding{e.staleOverwrite, e.repeated, e.checkThenAct}
	default:
		return []func() *Finding{
			e.staleOverwrite, e.errorSwallowed, e.batchDropped, e.markerFirst, e.ackBeforeWork, e.checkThenAct, e.rejectionForgotten, e.takenForDuplicate,
		}
	}
}

// because makes a finding. The steps among args are those involved.
func because(c Cause, format string, args ...any) *Finding {
	f := &Finding{Cause: c}
	for _, arg := range args {
		switch s := arg.(type) {
		case *trace.Step:
			f.Steps = append(f.Steps, s.Index)
		case number:
			f.Steps = append(f.Steps, s.Index)
		}
	}
	f.Text = fmt.Sprintf(format, args...)
	return f
}

// A number is a step that is referred to without its label.
type number struct{ *trace.Step }

func (n number) String() string { return fmt.Sprintf("step %d", n.Index+1) }

// first returns the first step that matches, or nil.
func first(steps []*trace.Step, match func(*trace.Step) bool) *trace.Step {
	if i := slices.IndexFunc(steps, match); i >= 0 {
		return steps[i]
	}
	return nil
}

// last returns the last step that matches, or nil.
func last(steps []*trace.Step, match func(*trace.Step) bool) *trace.Step {
	for _, s := range slices.Backward(steps) {
		if match(s) {
			return s
		}
	}
	return nil
}

// differs reports whether the step wrote to something that ended wrong. Where
// the differences name nothing that was written, as with a model or a view, any write may have.
func (e evidence) differs(s *trace.Step) bool {
	named := func(s *trace.Step) bool {
		return s.Lasts() && slices.ContainsFunc(e.Diffs, func(d models.Diff) bool { return trace.Bare(d.Table) == trace.Bare(s.Table) })
	}
	if !s.Lasts() || s.Verb == trace.Redis || (s.Verb == trace.Call) != (e.Property == models.EffectOnce) {
		return false
	}
	return named(s) || first(e.Steps, named) == nil
}

// concerns reports whether a may have handled the event that the violation is about.
func (e evidence) concerns(a *trace.Actor) bool {
	return e.Event == "" || a.IsWorker() || slices.Contains(a.Events, e.Event)
}

// sameEvent reports whether two deliveries carried an event in common.
func sameEvent(a, b *trace.Actor) bool {
	return slices.ContainsFunc(a.Events, func(id string) bool { return slices.Contains(b.Events, id) })
}

func sameValues(a, b *trace.Step) bool { return a.Text == b.Text && slices.Equal(a.Args, b.Args) }

// touches reports whether the step looked at a table, or tried to change it.
func touches(s *trace.Step, table string) bool {
	return table != "" && (s.Table == table || slices.Contains(s.Reads, table))
}

// broke reports whether the consumer saw the step fail or died at it.
func broke(s *trace.Step) bool { return s.Failed() || s.Unheard() || s.Kind == models.Died }

// injected reports whether a fault made the step break.
func injected(s *trace.Step) bool { return broke(s) && len(s.Faults) > 0 }

// faultless reports whether no fault struck anywhere, or none but errors whose transactions were undone.
func (e evidence) faultless() bool {
	return first(e.Steps, func(s *trace.Step) bool {
		return (len(s.Faults) > 0 || broke(s)) && (s.Code == "" || s.Tx == nil || !s.Tx.Undone)
	}) == nil
}
