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

// A strike is a fault and the step that it struck.
type strike struct {
	models.Fault
	step *trace.Step
}

// strikes lists the faults to tell at s. A stalled step is recorded where it ran
// at last, so its stall is told at the entry before it, where the wait began.
func strikes(s *trace.Step) (all []strike) {
	for _, f := range s.Faults {
		if f.Kind != models.Stall || s.Before == nil {
			all = append(all, strike{f, s})
		}
	}
	if s.After != nil && s.After.Struck(models.Stall) {
		all = append(all, strike{models.Fault{Kind: models.Stall}, s.After})
	}
	return all
}

// happened says in a clause what a fault did at a step, which is called place.
func happened(f models.Fault, s *trace.Step, place string) string {
	ran := "runs"
	if s.Committed {
		ran = "takes effect"
	}
	cut := "the connection is cut"
	if f.How == models.Reset {
		cut = "the connection is reset"
	}
	switch {
	case f.How == models.OfPostgres:
		return "Postgres crashes just after its answer, and recovers"
	case f.Kind == models.CutBefore && f.How == models.Refuse:
		return place + " is refused with a 503"
	case f.Kind == models.CutBefore:
		return fmt.Sprintf("%s before %s", cut, place)
	case f.Kind == models.CutAfter:
		return fmt.Sprintf("%s %s, but %s before the reply", place, ran, cut)
	case f.Kind == models.CutIdle:
		return "its other connection is cut before " + place
	case f.Kind == models.Crash && f.At.Step == models.AfterAck:
		return "the instance crashes just after its answer"
	case f.Kind == models.Crash && !s.Gated():
		return "the instance crashes before its answer gets out"
	case f.Kind == models.Crash:
		return fmt.Sprintf("%s %s, then the instance crashes", place, ran)
	case f.Kind == models.LostAck:
		return "the answer is lost on its way to the broker"
	case f.Kind == models.SQLError:
		return fmt.Sprintf("%s fails with %s", place, sqlState(f.How))
	case f.Kind == models.Stall && s.Gated():
		return "the instance stalls before " + place
	case f.Kind == models.Stall:
		return "the instance stalls before its answer"
	case f.Kind == models.Network:
		return fmt.Sprintf("the reply to %s %s", place, toxic(f.How))
	}
	return words.Line(string(f.Kind)) + " strikes"
}

func sqlState(code string) string {
	switch code {
	case models.SerializationFailure:
		return "a serialization failure (40001)"
	case models.DeadlockDetected:
		return "a deadlock (40P01)"
	case models.QueryCanceled:
		return "a cancellation (57014)"
	}
	return words.Line(code)
}

func toxic(how string) string {
	switch how {
	case models.Timeout:
		return "never comes"
	case models.LimitData:
		return "breaks off"
	case models.Slicer:
		return "comes in pieces"
	}
	return "is slow"
}

// brief is happened in as few words as possible.
func brief(f models.Fault, s *trace.Step) string {
	switch {
	case f.How == models.OfPostgres:
		return "Postgres crashes after the ack"
	case f.Kind == models.LostAck:
		return "the ack is lost"
	case f.Kind == models.Crash && f.At.Step == models.AfterAck:
		return "crash after the ack"
	case !s.Gated():
		return words.Line(string(f.Kind)) + " before the ack"
	}
	prefix := map[models.FaultKind]string{
		models.CutBefore: "cut before", models.CutAfter: "cut after", models.CutIdle: "other connection cut before",
		models.Crash: "crash after", models.Stall: "stall before", models.SQLError: "error " + words.Line(f.How) + " at",
	}[f.Kind]
	if prefix == "" {
		return happened(f, s, s.Label())
	}
	return prefix + " " + s.Label()
}

// disturbances lists in a few words what set the trial apart from a clean run.
func disturbances(t *trace.Trace) string {
	if len(t.Steps) == 0 {
		return ""
	}
	var all []string
	times := map[string]int{}
	add := func(s string) {
		if times[s]++; s != "" && times[s] == 1 {
			all = append(all, s)
		}
	}
	place := make(map[string]int, len(t.Plan.Events))
	for i, e := range t.Plan.Events {
		place[e.ID] = i
	}
	var previous *trace.Actor
	var later string
	for _, s := range t.Steps {
		for _, f := range strikes(s) {
			add(brief(f.Fault, f.step))
		}
		if s.Kind == models.Waited {
			later = " " + span(s.Text) + " later"
		}
		if s.Kind == models.Sent && s.By != nil && len(s.Args) > 0 {
			add(arrival(s.By, previous, place, later))
			previous, later = s.By, ""
		}
	}
	for i, s := range all {
		if times[s] > 1 {
			all[i] += fmt.Sprintf(" (%d times)", times[s])
		}
	}
	if len(all) > 3 {
		all = append(all[:3], "and more")
	}
	switch kinds := t.Plan.Kinds(); {
	case len(all) > 0:
		return strings.Join(all, ", ")
	case slices.Contains(kinds, models.Race):
		return "the work overlaps"
	case slices.Contains(kinds, models.Delay):
		return "time passes"
	case len(kinds) == 0:
		return "with no fault at all"
	}
	return ""
}

// arrival says what is odd about a delivery that came after previous, or "".
func arrival(a, previous *trace.Actor, place map[string]int, later string) string {
	if previous == nil {
		return ""
	}
	event, other := trace.Name(a.Events[0]), trace.Name(previous.Events[0])
	switch {
	case a.Earlier != nil && a.Earlier.Running(a.First()):
		return "two copies of " + event + " overlap"
	case previous.Running(a.First()):
		return other + " and " + event + " overlap"
	case a.Earlier != nil && !a.Duplicate:
		return ""
	case a.Earlier != nil && len(a.Events) > 1:
		return "a duplicate comes in the batch " + words.Clip(words.Line(strings.Join(a.Events, "+")), 60)
	case a.Earlier == previous && later == "":
		return event + " comes twice"
	case a.Earlier == previous:
		return event + " comes again" + later
	case a.Earlier != nil:
		return event + " comes again after " + other
	case place[a.Events[0]] < place[previous.Events[0]]:
		return other + " comes before " + event
	}
	return ""
}

// span shortens a duration such as 72h0m0s.
func span(duration string) string {
	if d, err := time.ParseDuration(duration); err == nil && d >= time.Minute {
		duration = strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
	}
	return words.Line(duration)
}
