package story

import (
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/trace"
	"github.com/redeliver/redeliver/reports/internal/words"
)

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
		return strings.TrimSpace("runs " + s.Label() + " " + bracketed(words.Clip(words.Line(s.Result), 20)))
	case s.Changes():
		verbs := map[trace.Verb][2]string{
			trace.Insert: {"inserts into ", "inserts nothing into "},
			trace.Update: {"updates ", "updates no row of "},
			trace.Delete: {"deletes from ", "deletes nothing from "},
		}[s.Verb]
		if s.Elsewhere && s.Committed {
			object += " outside its transaction"
		}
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
	case models.Silence:
		return "never answers"
	default:
		return "answers " + words.Clip(words.Line(s.Text), 60)
	}
}

func died(s *trace.Step) string {
	if s.Text == "" {
		return "is gone"
	}
	return "is gone (" + words.Clip(words.Line(s.Text), 80) + ")"
}
