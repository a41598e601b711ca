package reports_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redeliver/redeliver/internal/sqltext"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
)

// A script writes a history by hand, keeping track of each actor's transaction.
type script struct {
	models.History
	conns       map[models.Actor]int
	open, wrote map[models.Actor]bool
}

func newScript(ids ...string) *script {
	var events []models.Event
	for _, id := range ids {
		events = append(events, models.Event{ID: id, Body: json.RawMessage(`{"amount":10}`)})
	}
	return &script{models.History{Plan: models.Clean(events)}, map[models.Actor]int{}, map[models.Actor]bool{}, map[models.Actor]bool{}}
}

func (s *script) add(step models.Step) *models.Step {
	step.Instance = s.conns[step.Actor]
	s.Steps = append(s.Steps, step)
	return &s.Steps[len(s.Steps)-1]
}

func (s *script) send(a models.Actor) {
	event, _, _ := a.Delivery()
	s.conns[a] = len(s.conns) + 1
	s.add(models.Step{Kind: models.Sent, Actor: a, Args: []string{event}})
}

func (s *script) sql(a models.Actor, rows int, text string, args ...string) *models.Step {
	step := models.Step{Kind: models.SQL, Actor: a, Conn: s.conns[a], Text: text, Args: args, Fingerprint: sqltext.Fingerprint(text), Nth: 1, Rows: rows, InTx: s.open[a]}
	step.Wrote = rows > 0 && sqltext.Writes(step.Fingerprint)
	step.Open = text == "BEGIN" || step.InTx && text != "COMMIT"
	step.Committed = !step.Open && (step.Wrote || s.wrote[a])
	s.open[a], s.wrote[a] = step.Open, step.Open && (s.wrote[a] || step.Wrote)
	return s.add(step)
}

func (s *script) answer(a models.Actor, o models.Outcome) *models.Step {
	return s.add(models.Step{Kind: models.Answered, Actor: a, Text: string(o)})
}

func (s *script) result() models.Result {
	return models.Result{
		Format: models.Format, Name: "shop/payments", Verdict: models.Fail, Seed: 1<<64 - 1, Trials: 1412, Acks: 3130, Seconds: 1.9, Depth: 1,
		Violations: []models.Violation{{
			Property: models.ExactlyOnce, Kind: models.Duplicated, Message: "e1 took effect twice", Event: "e1",
			Events: 1, Deliveries: 2, Faults: []models.FaultKind{models.Duplicate}, Reproduced: 3, Tries: 3, History: &s.History,
			Diffs: []models.Diff{{
				Table: "accounts", Columns: []string{"id", "balance"},
				Expected: [][]string{{"alice", "10"}, nil}, Actual: [][]string{{"alice", "20"}, {"bob", "0"}},
			}},
		}},
		Coverage: []models.Coverage{
			{Fault: models.Duplicate, Trials: 9, Failed: 2},
			{Step: "commit", Fault: models.CutAfter, Trials: 2},
		},
	}
}

// raced is two copies of e1 that both find no marker.
func raced() models.Result {
	s := newScript("e1")
	s.Plan.Deliveries = append(s.Plan.Deliveries, models.Deliver("e1"))
	s.Plan.Holds = []models.Hold{{At: models.Point{Actor: "e1#1", Step: "commit", Nth: 1}, Until: models.Point{Actor: "e1#2"}}}
	for _, a := range []models.Actor{"e1#1", "e1#2"} {
		s.send(a)
		s.sql(a, 0, "BEGIN")
		s.sql(a, 0, "SELECT 1 FROM seen WHERE event = $1", "e1")
	}
	const update, insert = "UPDATE accounts SET balance = balance + $1", "INSERT INTO seen VALUES ($1)"
	s.sql("e1#1", 1, update, "10")
	s.sql("e1#2", 1, update, "10").BlockedBy = "e1#1"
	s.sql("e1#1", 1, insert, "e1").Log = "crediting alice\n"
	s.sql("e1#1", 0, "COMMIT")
	s.answer("e1#1", models.Ack)
	s.add(models.Step{Kind: models.Woke, Actor: "e1#2"})
	s.sql("e1#2", 1, insert, "e1")
	s.sql("e1#2", 0, "COMMIT")
	s.answer("e1#2", models.Ack)
	return s.result()
}

// long is a history of 10,000 steps with one fault, at step 5,004.
func long() models.Result {
	ids := make([]string, 2000)
	for i := range ids {
		ids[i] = fmt.Sprint("e", i+1)
	}
	s := newScript(ids...)
	for i, id := range ids {
		a := models.DeliveryActor(id, 1)
		s.send(a)
		s.sql(a, 0, "BEGIN")
		s.sql(a, 1, "UPDATE accounts SET balance = balance + $1 WHERE id = $2", "10", "alice")
		if commit := s.sql(a, 0, "COMMIT"); i == 1000 {
			commit.Faults = []models.Fault{{Kind: models.CutAfter, At: commit.Point(), How: models.Reset}}
		}
		s.answer(a, models.Ack)
	}
	return s.result()
}

// saying is a failure with text in each place that a consumer, a schema or an event can reach.
func saying(text string) models.Result {
	inJSON, _ := json.Marshal(map[string]string{"note": text})
	id := "e " + text
	a := models.DeliveryActor(id, 1)
	s := newScript(id)
	s.Plan.Events[0] = models.Event{ID: id, Key: text, Headers: map[string]string{text: text}, Body: inJSON}
	s.send(a)
	step := s.sql(a, 1, `UPDATE "`+strings.ReplaceAll(text, `"`, `""`)+`" SET note = '`+strings.ReplaceAll(text, "'", "''")+`'`, text)
	step.Log, step.Error, step.Code = text, text, "22P02"
	step.Faults = []models.Fault{{Kind: models.CutAfter, At: step.Point()}}
	s.Plan.Faults = step.Faults
	s.add(models.Step{Kind: models.Call, Actor: a, Text: "pay POST /" + text, Args: []string{string(inJSON), text}, Result: text})
	s.answer(a, models.Nack).Error = text
	s.Attempts = []models.Attempt{{Actor: a, Event: id, Answer: models.Answer{Outcome: models.Nack, Detail: text, Response: inJSON}}}
	r := s.result()
	r.Name, r.Cause, r.Postgres = text, text, text
	r.Notes, r.Masked, r.NotObserved, r.Coverage[1].Step = []string{text}, []string{text}, []string{text}, text
	v := &r.Violations[0]
	v.Message, v.Event, v.Ignore = text, id, []string{text}
	v.Diffs = []models.Diff{{Table: text, Columns: []string{text}, Expected: [][]string{{text}}, Actual: [][]string{{text + "!"}}}}
	return r
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func text(t testing.TB, r models.Result, o reports.Options) string {
	t.Helper()
	var b strings.Builder
	check(t, reports.Text(&b, r, o))
	return b.String()
}

// everything returns each output for r, by name.
func everything(t testing.TB, r models.Result, o reports.Options) map[string]string {
	t.Helper()
	dir := t.TempDir()
	check(t, reports.Write(dir, &r, o))
	check(t, reports.WriteMatrix(filepath.Join(dir, "demo"), []models.Result{r}, o))
	var matrix strings.Builder
	check(t, reports.Matrix(&matrix, []models.Result{r}, o))
	all := files(t, dir)
	all["text"], all["matrix"] = text(t, r, o), matrix.String()
	return all
}

// files returns the content of each file under dir.
func files(t testing.TB, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, d os.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			all[filepath.ToSlash(path[len(dir)+1:])] = string(must(os.ReadFile(path))(t))
		}
		return err
	}))
	return all
}

func wantAll(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%.3000s", part, got)
		}
	}
}
