package story

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/trace"
	"github.com/redeliver/redeliver/reports/internal/words"
)

const (
	maxSentences = 10
	maxClauses   = 6
)

// A sentence is what one actor did before another acted or a fault struck.
type sentence struct {
	by      *trace.Actor
	subject string
	clauses []string
	// notable is set if it holds a fault, or a step that the diagnosis points at.
	notable bool
}

func (s sentence) String() string {
	clauses := slices.Compact(slices.Clone(s.clauses))
	if n := len(clauses); n > maxClauses {
		clauses = slices.Concat(clauses[:3], []string{"takes " + words.Count(n-5, "more step")}, clauses[n-2:])
	}
	return strings.TrimSpace(s.subject+" "+words.List(clauses)) + "."
}

type narrator struct {
	sentences []sentence
	// open is set while the last sentence can take more clauses.
	open bool
	met  map[*trace.Actor]bool
}

// narrate tells the history in order, in a few sentences.
func narrate(t *trace.Trace, event string, involved []int) []string {
	n := narrator{met: map[*trace.Actor]bool{}}
	for i := 0; i < len(t.Steps); i++ {
		if end, times, waited := echoes(t, i); times > 0 {
			n.aside(strings.TrimSuffix("the same happens "+words.Count(times, "more time")+", over "+span(waited.String()), ", over 0s"))
			i = end - 1
			continue
		}
		s := t.Steps[i]
		n.tell(s)
		if len(n.sentences) > 0 && slices.Contains(involved, s.Index) {
			n.sentences[len(n.sentences)-1].notable = true
		}
	}
	return abridge(n.sentences, event)
}

// echoes measures the run of redeliveries, from a position on, that go just as the one before them.
func echoes(t *trace.Trace, from int) (end, times int, waited time.Duration) {
	var pending time.Duration
	for i := from; i < len(t.Steps); {
		switch s := t.Steps[i]; {
		case s.Kind == models.Waited:
			d, _ := time.ParseDuration(s.Text) // one that does not parse adds nothing
			pending, i = pending+d, i+1
		case s.Kind == models.Sent && s.By != nil && s.By.Last()-i+1 == len(s.By.Steps) && s.By.First() == i && s.By.Echoes():
			i = s.By.Last() + 1
			end, times, waited = i, times+1, pending
		default:
			return end, times, waited
		}
	}
	return end, times, waited
}

func (n *narrator) tell(s *trace.Step) {
	faults := strikes(s)
	struck := slices.ContainsFunc(faults, func(f strike) bool { return f.step == s })
	switch {
	case s.Kind == models.Waited:
		n.aside("time passes: " + span(s.Text))
	case s.Kind == models.Died && len(s.Faults) == 0 && !n.crashed():
		n.aside(fmt.Sprintf("instance %d %s", s.Instance, died(s)))
	case s.By == nil:
	case s.Kind == models.Sent, s.Kind == models.Answered && s.By.IsChore():
	case s.Kind == models.Answered && s.Text == string(models.Silence) && len(s.Faults) == 0 && n.crashed():
	case s.Kind == models.Answered:
		n.say(s.By, answers(s))
	case s.Kind == models.Woke && s.Resumes != nil && !s.Resumes.Struck(models.CutAfter, models.Crash):
		n.say(s.By, does(s.Resumes))
	case s.BlockedBy != "":
		n.say(s.By, fmt.Sprintf("waits for %s's lock at %s", trace.Name(s.BlockedBy), s.Label()))
	case s.Done > s.Index:
		n.say(s.By, "starts "+s.Label())
	case s.Gated() && !struck:
		n.say(s.By, does(s))
	}
	for _, f := range faults {
		place := f.step.Label()
		if f.step.Elsewhere {
			place += ", on another connection,"
		}
		clause := strings.TrimSuffix(happened(f.Fault, f.step, place), ",")
		if s.By != nil && (len(n.sentences) == 0 || n.sentences[len(n.sentences)-1].by != s.By) {
			who := s.By.String()
			if !n.met[s.By] && s.By.Earlier != nil {
				who = map[bool]string{true: "a duplicate, ", false: "the redelivery, "}[s.By.Duplicate] + who
			}
			clause = "in " + who + ", " + clause
			n.met[s.By] = true
		}
		n.aside(clause)
		n.sentences[len(n.sentences)-1].by = s.By
	}
	if struck && s.Gated() && s.By != nil && s.Struck(models.Stall, models.CutIdle) && !s.Failed() && !s.Unheard() && s.Done == s.Index {
		n.say(s.By, does(s))
	}
}

// crashed reports whether the last thing told was a crash, which says all there is to say of its delivery.
func (n *narrator) crashed() bool {
	return len(n.sentences) > 0 && !n.open && strings.Contains(n.sentences[len(n.sentences)-1].subject, "instance crashes")
}

// aside adds a sentence about something that no actor did.
func (n *narrator) aside(clause string) {
	n.sentences = append(n.sentences, sentence{subject: strings.ToUpper(clause[:1]) + clause[1:], notable: true})
	n.open = false
}

// say adds a clause to the actor's sentence, starting one if need be.
func (n *narrator) say(a *trace.Actor, clause string) {
	if clause == "" {
		return
	}
	if !n.open || n.sentences[len(n.sentences)-1].by != a {
		n.sentences = append(n.sentences, sentence{by: a, subject: n.subject(a)})
		n.open, n.met[a] = true, true
	}
	last := &n.sentences[len(n.sentences)-1]
	last.clauses = append(last.clauses, clause)
}

func (n *narrator) subject(a *trace.Actor) string {
	name := a.String()
	if len(a.Events) > 1 {
		name += fmt.Sprintf(" (a batch of %d)", len(a.Events))
	}
	var before *trace.Actor
	if len(n.sentences) > 0 {
		before = n.sentences[len(n.sentences)-1].by
	}
	meanwhile := before != nil && before != a && len(before.Events) > 0 && before.Running(a.First())
	switch {
	case n.met[a] && before == a:
		return name
	case n.met[a]:
		return "Then " + name
	case a.Duplicate && meanwhile:
		return "Meanwhile a duplicate, " + name + ","
	case a.Duplicate:
		return "A duplicate, " + name + ","
	case a.Earlier != nil:
		return "The redelivery, " + name + ","
	case meanwhile:
		return "Meanwhile " + name
	}
	return name
}

// abridge keeps the sentences that matter most.
func abridge(all []sentence, event string) (told []string) {
	// In a long story, what is notable comes first, then the rest about the event, then the start.
	chosen, room := make([]bool, len(all)), maxSentences
	for _, wanted := range []func(i int) bool{
		func(i int) bool { return all[i].notable },
		func(i int) bool { return all[i].by != nil && slices.Contains(all[i].by.Events, event) },
		func(i int) bool { return len(all) <= 2*maxSentences || i == 0 },
	} {
		for i := range all {
			if room > 0 && !chosen[i] && wanted(i) {
				chosen[i] = true
				room--
			}
		}
	}
	for i, s := range all {
		if chosen[i] {
			told = append(told, s.String())
		} else if i == 0 || chosen[i-1] {
			told = append(told, "[…]")
		}
	}
	return told
}
