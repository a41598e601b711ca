package lab

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties"
)

// refused returns a Doubt if the consumer did not get through the clean run.
func refused(clean *models.History) error {
	if a, stuck := properties.Stuck(clean); stuck {
		return Doubtf("with no faults at all, event %s was never acked. Its last delivery ended in %s%s%s",
			a.Event, a.Answer.Outcome, prefixed(": ", a.Answer.Detail), lastOutput(clean))
	}
	if clean.Undrained {
		return Doubtf("with no faults at all, the background work never drained. Check the settled query, if there is one, "+
			"and that the workers run; if they only need longer, raise timeout%s", lastOutput(clean))
	}
	return nil
}

// earned returns a Doubt if the clean run shows too little for any pass.
func (l *Lab) earned(clean *models.History) error {
	if !slices.ContainsFunc(clean.Steps, func(s models.Step) bool { return s.Kind == models.SQL }) {
		return Doubtf("no SQL crossed the gate, so nothing was checked. The consumer must connect to the database URL "+
			"that it is given (DATABASE_URL), and the sample events must be ones that it acts on%s%s", lastAnswer(clean), lastOutput(clean))
	}
	if len(l.shapes.Load().View(clean.State, nil)) == 0 {
		return Doubtf("the clean run changed nothing that is compared, so no fault could show. Check that the sample events "+
			"are ones that the consumer acts on, that the rows which they need exist, and that it commits%s%s", lastAnswer(clean), lastOutput(clean))
	}
	return nil
}

func lastAnswer(h *models.History) string {
	a := h.Attempts[len(h.Attempts)-1].Answer
	return prefixed(". Its last answer was "+string(a.Outcome)+": ", a.Detail)
}

func lastOutput(h *models.History) string {
	var lines []string
	for _, s := range h.Steps {
		if s.Log != "" {
			lines = append(lines, strings.Split(s.Log, "\n")...)
		}
	}
	return prefixed("\nits last output:\n", strings.Join(lines[max(0, len(lines)-20):], "\n"))
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// NotObserved lists what the lab's trials could not show.
func (l *Lab) NotObserved() []string {
	list := slices.Concat(l.Traits.NotObserved, l.unwatched)
	if len(l.Rules.Effects) == 0 {
		list = append(list, "outbound calls: there is no stub for any (effects)")
	}
	if watched := time.Duration(l.watched.Load()); watched > 0 && !l.Habits.Background() {
		list = append(list, fmt.Sprintf("background work that starts more than %v after an ack: none came sooner (watch)", watched.Truncate(l.Rules.Watch/2)))
	}
	if l.Rules.MaxDelay == 0 {
		list = append(list, "late duplicates and stalls that outlast a lease or a retention period: no time passed (max_delay)")
	} else if shapes := l.shapes.Load(); shapes != nil {
		unmoved := append([]string{"the consumer's own clock and timers"}, shapes.Unmoved()...)
		list = append(list, "clocks that could not be shifted: "+strings.Join(unmoved, ", "))
	}
	if len(l.Catalog.Untracked) > 0 {
		list = append(list, "materialized views and foreign tables, which are neither compared nor reset: "+strings.Join(l.Catalog.Untracked, ", "))
	}
	if l.Clean != nil && !l.shiftable {
		list = append(list, "serial ids inside other values: the events seem to rely on which ids are drawn, and a rollback skips one")
	}
	if len(l.Rules.Ignore) > 0 {
		list = append(list, "what ignore leaves out: "+strings.Join(l.Rules.Ignore, ", "))
	}
	if l.spec.Expect != nil {
		list = append(list, "rows that the model's query does not read")
	}
	return list
}
