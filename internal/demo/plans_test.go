package demo_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/redeliver/redeliver/models"
)

var update = flag.Bool("update", false, "rewrite "+plansFile+"; then read the change, and see that each plan is still minimal")

const plansFile = "testdata/plans.txtar"

// plans holds the minimal counterexample of each broken strategy.
type plans struct {
	mu     sync.Mutex
	byName map[string]string
}

func loadPlans(t *testing.T) *plans {
	archive, err := txtar.ParseFile(plansFile)
	if err != nil {
		t.Fatal(err)
	}
	p := &plans{byName: map[string]string{}}
	for _, f := range archive.Files {
		p.byName[f.Name] = strings.ReplaceAll(string(f.Data), "\r", "")
	}
	if *update {
		t.Cleanup(func() {
			archive.Files = nil
			for _, name := range slices.Sorted(maps.Keys(p.byName)) {
				archive.Files = append(archive.Files, txtar.File{Name: name, Data: []byte(p.byName[name])})
			}
			if err := os.WriteFile(plansFile, txtar.Format(archive), 0o644); err != nil {
				t.Error(err)
			}
		})
	}
	return p
}

func (p *plans) compare(t *testing.T, name string, v models.Violation) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if got := spell(v); *update {
		p.byName[name] = got
	} else if got != p.byName[name] {
		t.Errorf("the counterexample is\n%s\nwhere %s has\n%s", got, plansFile, p.byName[name])
	}
}

// spell writes out a violation's whole plan, one part a line.
func spell(v models.Violation) string {
	var b strings.Builder
	line := func(words ...any) { b.WriteString(strings.Join(strings.Fields(fmt.Sprintln(words...)), " ") + "\n") }
	plan := v.History.Plan
	line(v.Property, v.Kind)
	for _, e := range plan.Events {
		line("event", e.ID, string(e.Body))
	}
	var queue []string
	for _, d := range plan.Deliveries {
		switch {
		case d.Delay > 0:
			queue = append(queue, "delay "+d.Delay.String())
		case d.Chore != "":
			queue = append(queue, "chore "+d.Chore)
		default:
			queue = append(queue, strings.Join(d.Events, "+"))
		}
	}
	line("deliver", strings.Join(queue, ", "))
	for _, h := range plan.Holds {
		line("hold", map[bool]string{true: "inside"}[h.Inside], spellPoint(h.At), "until", spellPoint(h.Until))
	}
	for _, f := range plan.Faults {
		line(f.Kind, f.How, "at", spellPoint(f.At))
	}
	if plan.Victim != "" || plan.Split || plan.Free > 0 {
		line("victim", plan.Victim, "split", plan.Split, "free", plan.Free)
	}
	return b.String()
}

func spellPoint(p models.Point) string {
	switch {
	case p.Step == "" && p.Nth == 0:
		return string(p.Actor) + " ends"
	case p.Nth > 1 || p.Step == "":
		return fmt.Sprintf("%s [%s] (%d)", p.Actor, p.Step, p.Nth)
	}
	return fmt.Sprintf("%s [%s]", p.Actor, p.Step)
}
