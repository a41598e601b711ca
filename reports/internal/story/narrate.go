package story

import (
	"fmt"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/trace"
	"github.com/redeliver/redeliver/reports/internal/words"
)

const (
	maxSentences = 9
	maxClauses   = 5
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
	clauses := slices.Compact(s.clauses)
	if n := len(clauses); n > maxClauses {
		clauses = slices.Concat(clauses[:2], []string{"does more"}, clauses[n-2:])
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
	for _, s := range t.Steps {
		n.tell(s)
		if len(n.sentences) > 0 && slices.Contains(involved, s.Index) {
			n.sentences[len(n.sentences)-1].notable = true
		}
	}
	return abridge(n.sentences, event)
}

func (n *narrator) tell(s *trace.Step) {
	switch {
	case s.Kind == models.Waited:
		n.aside("time passes: " + span(s.Text))
	case s.Kind == models.Died && len(s.Faults) == 0 && !n.crashed():
		n.aside(fmt.Sprintf("instance %d %s", s.Instance, died(s)))
	case s.By == nil:
	case s.Kind == models.Sent:
	case s.Kind == models.Answered && s.Text == string(models.Silence) && len(s.Faults) == 0 && n.crashed():
	case s.Kind == models.Answered:
		n.say(s.By, answers(s))
	case s.Kind == models.Woke && s.Resumes != nil && len(s.Resumes.Faults) == 0:
		n.say(s.By, does(s.Resumes))
	case s.BlockedBy != "":
		n.say(s.By, fmt.Sprintf("waits for %s's lock at %s", trace.Name(s.BlockedBy), s.Label()))
	case s.Done > s.Index:
		n.say(s.By, "starts "+s.Label())
	case s.Gated() && len(s.Faults) == 0:
		n.say(s.By, does(s))
	}
	for _, f := range s.Faults {
		clause := happened(f, s, s.Label())
		if s.By != nil && (len(n.sentences) == 0 || n.sentences[len(n.sentences)-1].by != s.By) {
			clause = "in " + s.By.String() + ", " + clause
			n.met[s.By] = true
		}
		n.aside(clause)
		n.sentences[len(n.sentences)-1].by = s.By
	}
	if s.Gated() && s.By != nil && s.Struck(models.Stall, models.CutIdle) && !s.Failed() && !s.Unheard() && s.Done == s.Index {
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
	meanwhile := before != nil && before != a && len(before.Events) > 0 && running(before, a.First())
	switch {
	case n.met[a] && before == a:
		return name
	case n.met[a]:
		return "Then " + name
	case duplicate(a) && meanwhile:
		return "Meanwhile a duplicate, " + name + ","
	case duplicate(a):
		return "A duplicate, " + name + ","
	case a.Earlier != nil:
		return "The redelivery, " + name + ","
	case meanwhile:
		return "Meanwhile " + name
	}
	return name
}

// does says in a clause what a gated step did, or "" if that is not worth telling.
func does(s *trace.Step) string {
	object := s.Object()
	switch {
	case s.Failed() && s.Verb != trace.Rollback:
		return strings.TrimSpace("fails at " + s.Label() + " " + bracketed(words.Line(s.Code)))
	case s.Verb == trace.Commit && s.Result == "ROLLBACK":
		return "gets ROLLBACK for its COMMIT"
	case s.Verb == trace.Commit && s.Committed:
		return "commits"
	case s.Verb == trace.Rollback && slices.ContainsFunc(s.Tx.Steps, func(s *trace.Step) bool { return s.Wrote }):
		return "rolls back"
	case s.Verb == trace.Select && s.Rows == 0:
		return "finds nothing in " + object
	case s.Verb == trace.Select:
		return "reads " + object
	case s.Verb == trace.Lock:
		return "asks for a lock"
	case s.Verb == trace.Call:
		return "calls " + object
	case s.Verb == trace.Redis:
		return "runs " + s.Label()
	case s.Changes():
		verbs := map[trace.Verb][2]string{
			trace.Insert: {"inserts into ", "inserts nothing into "},
			trace.Update: {"updates ", "updates no row of "},
			trace.Delete: {"deletes from ", "deletes nothing from "},
		}[s.Verb]
		if !s.Wrote {
			return verbs[1] + object
		}
		return verbs[0] + object
	case s.Wrote:
		return "runs " + s.Label()
	}
	return ""
}

func bracketed(s string) string {
	if s == "" {
		return ""
	}
	return "(" + s + ")"
}

func answers(s *trace.Step) string {
	switch models.Outcome(s.Text) {
	case models.Ack:
		return "acks"
	case models.Nack:
		return "nacks"
	case models.Reject:
		return "rejects the event"
	default:
		return "never answers"
	}
}

func died(s *trace.Step) string {
	if s.Text == "" {
		return "is gone"
	}
	return "is gone (" + words.Clip(words.Line(s.Text), 80) + ")"
}

// abridge folds retries that go alike into one sentence, and keeps the notable ones of a long story.
func abridge(all []sentence, event string) (told []string) {
	var kept []sentence
	for i := 0; i < len(all); {
		s, alike := all[i], 0
		for i++; i < len(all) && retriesAlike(all[i-1], all[i]); i++ {
			alike++
		}
		if kept = append(kept, s); alike > 0 {
			kept = append(kept, sentence{subject: "The same happens " + words.Count(alike, "more time"), notable: s.notable})
		}
	}
	matters := func(s sentence) bool { return s.notable || s.by != nil && slices.Contains(s.by.Events, event) }
	spare, skipped := maxSentences, false
	for _, s := range kept {
		if matters(s) {
			spare--
		}
	}
	for _, s := range kept {
		if !matters(s) {
			spare--
		}
		if len(told) < maxSentences && (matters(s) || spare >= 0) {
			told, skipped = append(told, s.String()), false
		} else if !skipped {
			told, skipped = append(told, "[…]"), true
		}
	}
	return told
}

func retriesAlike(a, b sentence) bool {
	return a.by != nil && b.by != nil && b.by.Earlier == a.by && a.by.Earlier != nil && len(a.clauses) > 0 && slices.Equal(a.clauses, b.clauses)
}
