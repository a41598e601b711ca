package reports_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/internal/demo"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
	"github.com/redeliver/redeliver/reports/internal/diagnosis"
	"github.com/redeliver/redeliver/reports/internal/story"
	"github.com/redeliver/redeliver/targets/catalog"
)

// causes gives the broken strategies that each cause explains. The first of each
// list is in the quick suite if it is a ledger. For a strategy that is not listed, none may be named.
func causes() map[string][]string {
	return map[string][]string{
		"no guard": {"ledger/unguarded", "loans/plain", "batches/minted-ids"},
		"marker and effect in different transactions": {
			"ledger/marker-first", "ledger/effect-first", "loans/key-own-transaction", "redis/marker", "outbox/unguarded-consumer",
		},
		"check, then act": {
			"ledger/check-then-act", "ledger/version-ignored", "ledger/postings-not-exists", "loans/natural-key", "objects/find-or-create",
			"isolation/lost-update-read-committed", "isolation/read-skew-read-committed", "isolation/write-skew-read-committed",
			"isolation/write-skew-repeatable-read", "pairs/retry-drops-isolation",
		},
		"ack before the work": {"workers/ack-then-work"},
		"error swallowed": {
			"errors/logged-and-acked", "errors/commit-rolls-back", "errors/deadlock-swallowed", "batches/duplicate-acks-all",
			"pairs/lock-fails-open", "pairs/guard-fails-open", "pairs/probe-assumes-commit", "pairs/retries-run-out", "pairs/dead-letter-unchecked",
		},
		"unknown commit retried":          {"errors/driver-retries"},
		"stale overwrite":                 {"ledger/absolute", "objects/stale-wins"},
		"stuck claim":                     {"time/claim-never-expires", "redis/lock-never-expires"},
		"dual write":                      {"outbox/dual-write"},
		"guard expired":                   {"time/short-retention"},
		"claim lost while the work ran":   {"time/claim-unfenced", "workers/lease-unfenced", "pairs/lock-elsewhere"},
		"call without a stable key":       {"charges/no-key", "charges/fresh-key"},
		"early event dropped":             {"ledger/version-unordered"},
		"new event taken for a duplicate": {"ledger/version-two-producers", "loans/natural-key-same-day"},
		"first answer not kept":           {"loans/key-no-response", "loans/key-no-rejection"},
	}
}

func TestFixesAreSafeStrategies(t *testing.T) {
	verdicts := map[string]models.Verdict{}
	for _, s := range catalog.All() {
		verdicts[s.Name] = s.Want.Verdict
	}
	for _, c := range diagnosis.Causes() {
		if verdicts[c.Strategy] != models.Pass {
			t.Errorf("%s points at %s, which is not a safe strategy", c.Name, c.Strategy)
		}
		if len(causes()[c.Name]) == 0 {
			t.Errorf("no strategy shows %s", c.Name)
		}
		for _, name := range causes()[c.Name] {
			if verdicts[name] != models.Fail {
				t.Errorf("%s is not a broken strategy", name)
			}
		}
	}
}

func TestEveryBrokenStrategyIsExplained(t *testing.T) {
	for _, s := range catalog.All() {
		if s.Want.Verdict != models.Fail {
			continue
		}
		want, quick := "", false
		for cause, names := range causes() {
			if slices.Contains(names, s.Name) {
				want, quick = cause, names[0] == s.Name && strings.HasPrefix(s.Name, "ledger/")
			}
		}
		t.Run(s.Name, func(t *testing.T) {
			if !quick {
				testenv.Slow(t)
			}
			t.Parallel()
			if s.Rules.Redis {
				testenv.Program(t, "redis-server")
			}
			cfg := demo.Quick(s)
			cfg.Budget = 5 * time.Minute
			r := must(harness.Run(t.Context(), cfg))(t)
			dir := t.TempDir()
			check(t, reports.Write(dir, &r, reports.Options{}))
			i := slices.IndexFunc(r.Violations, s.Want.Matches)
			if i < 0 {
				t.Fatalf("no %v in:\n%s", s.Want, text(t, r, reports.Options{}))
			}
			v := r.Violations[i]
			if got, disguised := causeOf(v), causeOf(disguise(t, v)); got != want || disguised != want {
				t.Errorf("the cause is %q, and %q under other names; want %q:\n%s", got, disguised, want, text(t, r, reports.Options{}))
			}
			if told := story.Of(v); len(told.Sentences) == 0 || len(told.Sentences) > 12 || len(told.Line) > 220 || strings.Contains(told.Line, "\n") {
				t.Errorf("not a short story: %q %q", told.Line, told.Sentences)
			}
			saved := must(reports.ReadReplay(filepath.Join(dir, v.Replay)))(t)
			if got, want := must(json.Marshal(saved.Plan))(t), must(json.Marshal(v.History.Plan))(t); !slices.Equal(got, want) {
				t.Errorf("the replay holds %s, want %s", got, want)
			}
		})
	}
}

func causeOf(v models.Violation) string {
	if f := story.Of(v).Finding; f != nil {
		return f.Name
	}
	return ""
}

// disguise renames the tables, so that those that guard sound like those that are guarded.
func disguise(t *testing.T, v models.Violation) (disguised models.Violation) {
	swap := strings.NewReplacer("applied", "accounts", "accounts", "applied", "processed", "t1", "claims", "t2", "idempotency_keys", "t3", "inbox", "t4")
	check(t, json.Unmarshal([]byte(swap.Replace(string(must(json.Marshal(v))(t)))), &disguised))
	return disguised
}

func TestNoCauseWithoutEvidence(t *testing.T) {
	// A sound guard turns a duplicate away, whatever the violation claims.
	s := newScript("e1")
	for i, a := range []models.Actor{"e1#1", "e1#2"} {
		s.send(a)
		s.sql(a, 0, "BEGIN")
		if s.sql(a, 1-i, "INSERT INTO seen VALUES ($1) ON CONFLICT DO NOTHING", "e1").Wrote {
			s.sql(a, 1, "UPDATE accounts SET balance = $1", "10")
		}
		s.sql(a, 0, "COMMIT")
		s.answer(a, models.Ack)
	}
	v := s.result().Violations[0]
	for _, v.Property = range []models.Property{models.ExactlyOnce, models.EffectOnce, models.Completes, models.SameResponse, models.Converges, models.Invariants} {
		for _, v.Kind = range []string{models.Duplicated, models.Lost, models.Partial, models.Diverged} {
			if got := causeOf(v); got != "" {
				t.Errorf("%s %s: %s", v.Property, v.Kind, got)
			}
		}
	}
}
