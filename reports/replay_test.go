package reports_test

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/redeliver/redeliver/reports"
)

const validReplay = `{
  "format": 1,
  "property": "exactly-once", "kind": "lost",
  "plan": {
    "events": [{"id": "a", "body": {"n": 1, "kind": "[[["}},
               {"id": "b", "body": null}],
    "deliveries": [{"events": ["a"]},
                   {"delay_ns": 5}],
    "holds": [{"at": {"actor": "a#1", "step": "commit", "nth": 1}, "until": {"actor": "worker 2"}}],
    "faults": [{"at": {"actor": "b#1", "step": "(ack)"},
                "kind": "cut-after", "how": "reset"}]
  }
}`

func TestReplayAsPeopleSaveIt(t *testing.T) {
	dir := t.TempDir()
	want := must(reports.ReadReplay(put(t, dir, "r.json", validReplay)))(t)
	if got := string(want.Plan.Events[0].Body); got != `{"n":1,"kind":"[[["}` {
		t.Errorf("body %s", got)
	}
	saved := "\ufeff\n" + strings.NewReplacer("\n", "\r\n\r\n", `"plan"`, `"Plan"`).Replace(validReplay) + "\r\n"
	if got := must(reports.ReadReplay(put(t, dir, "r.json", saved)))(t); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestReplayMistakes(t *testing.T) {
	for _, c := range [][3]string{
		{`"format": 1`, `"format": 2, "plan": 7`, ":2: format 2 is newer"},
		{`"format": 1,`, ``, ":1: not a replay file"},
		{`"format": 1`, `"format": 1, "verdict": "fail"`, ":1: this is a report"},
		{`"exactly-once"`, `"once"`, `:3: property: unknown property "once"`},
		{`"id": "b"`, `"id": "a"`, `:6: plan.events[1].id: two events have the id "a"`},
		{`"id": "b", `, ``, ":6: plan.events[1].id: the event has no id"},
		{`, "body": null`, ``, ":6: plan.events[1]: the event has no body"},
		{`null`, strings.Repeat("[", 1_000_000), ":6: nested more than"},
		{`["a"]`, `["c"]`, `:7: plan.deliveries[0].events[0]: no event has the id "c"`},
		{`["a"]`, `["a",]`, ":7: not JSON"},
		{`"delay_ns": 5`, `"delay_ns": "5s"`, ":8: plan.deliveries.delay_ns: expected a whole number, found string"},
		{`"delay_ns": 5`, `"delay_ns": -5`, ":8: plan.deliveries[1].delay_ns: time cannot go back"},
		{`"delay_ns": 5`, `"delay_ns": 5, "chore": "x"`, ":8: plan.deliveries[1]: a delivery needs exactly one"},
		{`"holds"`, `"hold"`, `:9: unknown field "hold"`},
		{`"holds"`, `"faults": [], "holds"`, `:10: field "faults" is given twice`},
		{`"worker 2"`, `"someone"`, `:9: plan.holds[0].until.actor: unknown actor "someone"`},
		{`"b#1"`, `"c#1"`, `:10: plan.faults[0].at.actor: no event has the id "c"`},
		{`"cut-after"`, `"cut-aftr"`, `:11: plan.faults[0].kind: unknown fault kind "cut-aftr"`},
		{`"cut-after"`, `"duplicate"`, ":11: plan.faults[0].kind: duplicate is written in deliveries"},
		{`"cut-after"`, `"sql-error"`, `:11: plan.faults[0].how: unknown sql-error "reset"`},
		{"  }\n}", "  }\n}\n{}", ":14: not JSON"},
		{validReplay, " \n", ":1: the file is empty"},
		{validReplay, "[]", ":1: it must be one JSON object"},
		{validReplay, "\xff\xfe{\x00", ":1: the file is UTF-16"},
	} {
		path := put(t, t.TempDir(), "r.json", strings.Replace(validReplay, c[0], c[1], 1))
		if _, err := reports.ReadReplay(path); err == nil || !strings.HasPrefix(err.Error(), path+c[2]) {
			t.Errorf("%.40s: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestReplayTooLarge(t *testing.T) {
	path := put(t, t.TempDir(), "r.json", validReplay)
	check(t, os.Truncate(path, 129<<20))
	if _, err := reports.ReadReplay(path); err == nil || !strings.Contains(err.Error(), "limit of 128 MiB") {
		t.Errorf("got %v", err)
	}
}
