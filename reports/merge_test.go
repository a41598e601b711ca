package reports_test

import (
	"strings"
	"testing"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
)

// shard saves a finished shard of three, after changing it.
func shard(t *testing.T, n int, changes ...func(*models.Result)) string {
	t.Helper()
	r := models.Result{
		Verdict: models.Pass, Seed: 7, Trials: 100, Depth: 2, Seconds: 60,
		Coverage: []models.Coverage{{Fault: models.Duplicate, Trials: 10}},
		Soak: &models.Soak{
			Subject: "s", Shards: []int{n}, Of: 3, Finished: true, Behaviours: 10 * n,
			Readings: []models.Reading{{Seconds: 30, Trials: 40, Behaviours: 5}, {Seconds: 60, Trials: 100, Behaviours: 10 * n, Memory: 50 << 20}},
		},
	}
	for _, change := range changes {
		change(&r)
	}
	dir := t.TempDir()
	check(t, reports.Write(dir, &r, reports.Options{}))
	return dir
}

func failsWith(events int) func(*models.Result) {
	return func(r *models.Result) {
		v := raced().Violations[0]
		v.Events = events
		cause, _ := reports.Cause(v)
		r.Verdict, r.Violations, r.Soak.Causes = models.Fail, []models.Violation{v}, []models.Cause{{Name: cause, Trials: 4, Seconds: float64(events)}}
	}
}

func TestShardsAddUp(t *testing.T) {
	r := must(reports.Merge(shard(t, 2), shard(t, 1), shard(t, 3)))(t)
	if r.Verdict != models.Pass || r.Trials != 300 || r.Depth != 2 || r.Coverage[0].Trials != 30 || r.Soak.Readings[0].Trials != 120 {
		t.Errorf("got %+v and %+v", r, r.Soak)
	}
	wantAll(t, text(t, r, reports.Options{}), "as shard 1, 2 and 3 of 3", "30 behaviours", "█  Trials 300")
	wantAll(t, everything(t, r, reports.Options{})["report.html"], `<polyline points="500,60.0 1000,0.0 "`, "50 MiB")
}

func TestAMergeIsAPassOnlyIfNothingIsWanting(t *testing.T) {
	stopped := func(r *models.Result) {
		r.Verdict, r.Cause, r.Soak.Finished = models.Inconclusive, "it was stopped", false
	}
	for want, dirs := range map[string][]string{
		"shard 1 and 3 of 3":   {shard(t, 2)},
		"seed 7: shard 3 of 3": {shard(t, 1), shard(t, 2), shard(t, 3, func(r *models.Result) { r.Seed = 8 })},
		"it was stopped":       {shard(t, 1), shard(t, 2), shard(t, 3, stopped)},
	} {
		if r := must(reports.Merge(dirs...))(t); r.Verdict != models.Inconclusive || !strings.Contains(r.Cause, want) {
			t.Errorf("got %s (%s), want %q", r.Verdict, r.Cause, want)
		}
	}
}

func TestAMergeKeepsTheSmallestOfEachCause(t *testing.T) {
	r := must(reports.Merge(shard(t, 1, failsWith(5)), shard(t, 2, failsWith(2))))(t)
	if r.Verdict != models.Fail || len(r.Violations) != 1 || r.Violations[0].Events != 2 {
		t.Fatalf("got %+v", r)
	}
	wantAll(t, strings.Join(strings.Fields(text(t, r, reports.Options{})), " "), "8 trials, the first after 2s", "shard 3 of 3")
}

func TestAMergeRefusesWhatDoesNotBelongTogether(t *testing.T) {
	for want, other := range map[string]string{
		"count twice":   shard(t, 1),
		"different":     shard(t, 2, func(r *models.Result) { r.Soak.Subject = "other" }),
		"do not add up": shard(t, 2, func(r *models.Result) { r.Soak.Of = 1 << 40 }),
		"report.json":   t.TempDir(),
	} {
		if _, err := reports.Merge(shard(t, 1), other); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPlainRunsMerge(t *testing.T) {
	plain := func(r *models.Result) { r.Soak = nil }
	if r := must(reports.Merge(shard(t, 1, plain), shard(t, 1, failsWith(1), plain)))(t); r.Verdict != models.Fail || r.Trials != 200 || r.Soak != nil {
		t.Errorf("got %+v", r)
	}
}
