package demo_test

import (
	"strings"
	"testing"

	"github.com/redeliver/redeliver/internal/demo"
	"github.com/redeliver/redeliver/models"
)

func TestRunKeepsOrderAndAddsUpProgress(t *testing.T) {
	strategies := selected(t, "ledger/unguarded", "ledger/postings", "ledger/version-two-producers")
	var checks []config
	for _, s := range strategies {
		checks = append(checks, quick(s))
	}
	var last models.Progress
	results, err := demo.Run(t.Context(), checks, func(p models.Progress) { last = p })
	if err != nil {
		t.Fatal(err)
	}
	trials := 0
	for i, s := range strategies {
		if trials += results[i].Trials; results[i].Name != s.Name || !s.Want.Met(results[i]) {
			t.Errorf("result %d is %s, %s; want %s, %s", i, results[i].Name, demo.Outcome(results[i]), s.Name, s.Want)
		}
	}
	if last.Done != 3 || last.Total != 3 || last.Trials != trials || last.Violations != 2 {
		t.Errorf("ended at %+v, want 3 of 3, %d trials and 2 violations", last, trials)
	}
}

func TestRunNamesTheCheckThatCannotBeSetUp(t *testing.T) {
	cfg := quick(selected(t, "ledger/postings")[0])
	cfg.Schema = "CREATE TABEL"
	if _, err := demo.Run(t.Context(), []config{cfg}, nil); err == nil || !strings.HasPrefix(err.Error(), "ledger/postings: ") {
		t.Errorf("got %v", err)
	}
}
