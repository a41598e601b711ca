package story

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/trace"
	"github.com/redeliver/redeliver/reports/internal/words"
)

// A Timeline is a history as rows in lanes.
type Timeline struct {
	// Lanes are the actors' names. In a crowded history, actors that do not
	// overlap share a lane, and it has no name.
	Lanes []string
	Rows  []Row
	Bars  []Bar
	// Overlap is set if any two actors were at work at once.
	Overlap bool
}

// A Row is one step or mark.
type Row struct {
	// N is the position, counted from 1.
	N, Lane int
	Kind    models.StepKind
	// Actor is "" for what happened to an instance or to everyone.
	Actor string
	// Opens is set on an actor's first row.
	Opens bool
	// Text is on one line and may be abbreviated; Source is SQL as it was sent.
	Text, Source string
	Params       []string
	// Result is the short outcome, and Failed is set if that is an error.
	Result string
	Failed bool
	// Elsewhere is set if it leaves its delivery's open transaction for another connection.
	Elsewhere bool
	// Committed is set where writes became lasting.
	Committed bool
	// Wait says why the step did not end at once.
	Wait   string
	Faults []Fault
	// Involved is set if the diagnosis points at the row.
	Involved bool
	// Echo is set in a run of redeliveries that go just as the one before them.
	Echo bool
	Log  string
	// Where names the instance, the connection and the time.
	Where string
}

// A Fault is a fault's kind and what it did.
type Fault struct{ Kind, Text string }

// A Bar is a transaction of more than one statement, from one row to another.
type Bar struct {
	Lane, From, To int
	// Inner is set if the lane already has a bar there, from another connection.
	Inner             bool
	Committed, Undone bool
}

const (
	// maxNamedLanes is how many actors each get a lane of their own.
	maxNamedLanes = 4
	maxText       = 4000
	maxParams     = 50
)

func timelineOf(t *trace.Trace, involved []int) Timeline {
	lanes, lane := lanesOf(t)
	out := Timeline{Lanes: lanes, Rows: make([]Row, len(t.Steps))}
	latest := -1
	for _, a := range t.Actors {
		out.Overlap, latest = out.Overlap || a.First() < latest, max(latest, a.Last())
	}
	onInstance, echoEnd := map[int]int{}, 0
	for i, s := range t.Steps {
		row := rowOf(s)
		if s.By != nil {
			onInstance[s.Instance] = lane[s.By]
		}
		if s.Kind != models.Waited {
			row.Lane = onInstance[s.Instance]
		}
		if i >= echoEnd {
			echoEnd, _, _ = echoes(t, i)
		}
		row.Echo = i < echoEnd
		row.Involved = slices.Contains(involved, i)
		out.Rows[i] = row
	}
	busy := make([]int, len(lanes))
	for _, tx := range t.Txs {
		if begin := tx.Steps[0]; begin.Open || tx.End > begin.Index {
			bar := Bar{Lane: lane[begin.By], From: begin.Index + 1, To: tx.End + 1, Committed: tx.Committed, Undone: tx.Undone}
			bar.Inner, busy[bar.Lane] = bar.From <= busy[bar.Lane], max(busy[bar.Lane], bar.To)
			out.Bars = append(out.Bars, bar)
		}
	}
	return out
}

func lanesOf(t *trace.Trace) (names []string, lane map[*trace.Actor]int) {
	lane = make(map[*trace.Actor]int, len(t.Actors))
	var busy []int // for each lane, the last position that is taken
	for _, a := range t.Actors {
		free := slices.IndexFunc(busy, func(until int) bool { return until < a.First() })
		if free < 0 || len(t.Actors) <= maxNamedLanes {
			free, busy, names = len(busy), append(busy, 0), append(names, a.String())
		} else {
			names[free] = ""
		}
		lane[a], busy[free] = free, a.Last()
	}
	if len(names) == 0 {
		names = []string{""}
	}
	return names, lane
}

func rowOf(s *trace.Step) Row {
	row := Row{N: s.Index + 1, Kind: s.Kind, Elsewhere: s.Elsewhere, Where: where(s), Log: words.Block(strings.TrimRight(s.Log, "\r\n"))}
	if s.By != nil {
		row.Actor, row.Opens = s.By.String(), s.By.First() == s.Index
	}
	for _, f := range strikes(s) {
		place := "it"
		if f.step != s {
			place = fmt.Sprintf("step %d", f.step.Index+1)
		}
		row.Faults = append(row.Faults, Fault{words.Line(string(f.Kind)), happened(f.Fault, f.step, place)})
	}
	switch {
	case s.Gated():
		row.Source = words.Block(words.Clip(strings.TrimSpace(s.Text), maxText))
		row.Text, row.Params = words.Line(row.Source), params(s)
		switch s.Kind {
		case models.Redis:
			row.Text = "Redis " + row.Text
		case models.SQL:
			row.Text = abbreviate(row.Text, s.Op)
		}
		if s.BlockedBy != "" {
			row.Wait = "waits for " + trace.Name(s.BlockedBy) + "'s lock"
		} else if s.Done > s.Index {
			row.Wait = "has run, not yet committed"
		}
		if s.Done == s.Index && (s.BlockedBy == "" || s.Result != "" || s.Failed()) {
			row.outcome(s)
		}
	case s.Kind == models.Woke && s.Resumes != nil:
		row.Text = fmt.Sprintf("step %d ends", s.Resumes.Index+1)
		row.outcome(s.Resumes)
	case s.Kind == models.Sent:
		row.Text = delivered(s)
	case s.Kind == models.Answered && s.By != nil && s.By.IsChore() && s.Text == string(models.Ack):
		row.Text = "done"
	case s.Kind == models.Answered:
		row.Text, row.Failed = words.Line(s.Text), !models.Outcome(s.Text).Final()
		row.Result = words.Clip(words.Line(s.Result+" "+s.Error), maxText)
	case s.Kind == models.Died:
		row.Text = fmt.Sprintf("instance %d %s", s.Instance, died(s))
	case s.Kind == models.Waited:
		row.Text = "time passes: " + span(s.Text)
	default:
		row.Text = words.Line(string(s.Kind) + " " + s.Text)
	}
	return row
}

func delivered(s *trace.Step) string {
	text := "delivered"
	switch {
	case s.By == nil:
	case s.By.IsChore():
		text = "starts"
	case s.By.Duplicate:
		text = "duplicate delivered"
	case s.By.Earlier != nil:
		text = "redelivered"
	}
	if len(s.Args) > 1 {
		text += " as a batch: " + words.Clip(words.Line(strings.Join(s.Args, ", ")), 200)
	}
	return text
}

// outcome fills in how a gated step ended.
func (row *Row) outcome(s *trace.Step) {
	row.Committed, row.Failed = s.Committed, s.Failed()
	switch {
	case s.Struck(models.CutBefore):
		row.Result = "not run"
	case row.Failed:
		row.Result = words.Clip(words.Line("error "+s.Code+" "+s.Error), maxText)
	case s.Verb == trace.Commit && s.Result == "ROLLBACK":
		row.Result, row.Failed = "ROLLBACK", true
	case s.Kind != models.SQL:
		row.Result = words.Clip(words.Line(s.Result), maxText)
	case s.Changes() || s.Verb == trace.Select:
		row.Result = words.Count(s.Rows, "row")
	}
}

func params(s *trace.Step) (all []string) {
	for i, arg := range s.Args[:min(len(s.Args), maxParams)] {
		value := words.Value(words.Clip(arg, maxText))
		switch {
		case arg == models.Null:
			value = "NULL"
		case s.Kind == models.Call && arg == "":
			continue
		case s.Kind == models.Call && i == 1:
			value = "key=" + value
		case s.Kind != models.Call && (value == "" || strings.Contains(value, " ") && !json.Valid([]byte(arg))):
			value = "'" + value + "'"
		}
		if s.Kind == models.SQL {
			value = fmt.Sprintf("$%d=%s", i+1, value)
		}
		all = append(all, value)
	}
	if more := len(s.Args) - maxParams; more > 0 {
		all = append(all, fmt.Sprintf("and %d more", more))
	}
	return all
}

func where(s *trace.Step) string {
	var parts []string
	if s.Instance > 0 {
		parts = append(parts, fmt.Sprintf("instance %d", s.Instance))
	}
	if s.Conn > 0 {
		parts = append(parts, fmt.Sprintf("connection %d", s.Conn))
	}
	parts = append(parts, "at "+s.At.Round(10*time.Microsecond).String())
	if s.Held {
		parts = append(parts, "held back until here")
	}
	return strings.Join(parts, ", ")
}
