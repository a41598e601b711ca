package shape

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redeliver/redeliver/models"
)

var now = time.Date(2030, 5, 6, 12, 0, 0, 0, time.UTC)

// state makes a table t(id, v) of rows that are written "id|v". One that starts with - was removed.
func state(rows ...string) models.State {
	table := models.Table{Name: "t", Columns: []models.Column{{Name: "id", Key: true, Unique: true}, {Name: "v"}}}
	for _, row := range rows {
		if row, removed := strings.CutPrefix(row, "-"); removed {
			table.Removed = append(table.Removed, strings.Split(row, "|"))
		} else {
			table.Rows = append(table.Rows, strings.Split(row, "|"))
		}
	}
	return models.State{Tables: []models.Table{table}, Clock: now}
}

func TestMasksAreNarrow(t *testing.T) {
	epoch := func(d time.Duration) string { return fmt.Sprint(now.Add(d).Unix()) }
	for name, c := range map[string]struct{ first, second, same, different []string }{
		"a word in a text": {
			[]string{"1|paid 5 with tok_aaaaaaaa"}, []string{"1|paid 5 with tok_bbbbbbbb"}, []string{"1|paid 5 with tok_cccccccc"}, []string{"1|paid 10 with tok_cccccccc"},
		},
		"a path in JSON": {
			[]string{`1|{"n": 1, "r": 0.11}`}, []string{`1|{"r": 0.52, "n": 1}`}, []string{`1|{"n": 1, "r": 7}`}, []string{`1|{"n": 2, "r": 0.11}`},
		},
		"NULL":       {[]string{"1|3"}, []string{"1|4"}, []string{"1|5"}, []string{"1|" + models.Null}},
		"row counts": {[]string{"1|x"}, []string{"101|x"}, []string{"3|x"}, []string{"1|x", "2|x"}},
		"a counter among times": {
			[]string{"0|" + epoch(0), "00|5"}, []string{"0|" + epoch(time.Second), "00|5"}, []string{"0|" + epoch(time.Minute), "00|5"}, []string{"0|" + epoch(0), "00|10"},
		},
		"hours ahead": {
			[]string{"0|2030-06-05 12:00:00.1+00"}, []string{"0|2030-06-05 12:00:00.2+00"}, []string{"0|2030-06-05T14:00:09+02:00"}, []string{"0|2030-07-05 12:00:00.1+00"},
		},
		"a reference": {
			[]string{"1|0", "2|1", "3|2"}, []string{"101|0", "102|101", "103|102"}, []string{"7|0", "4|7", "5|4"}, []string{"1|0", "2|1", "3|1"},
		},
		"tokens that split differently": {
			[]string{"0|a b"}, []string{"0|c"}, []string{"0|d, e f"}, []string{"00|a b"},
		},
	} {
		shapes, ok := New([]models.Sequence{{Next: 1, Offset: 100}}, nil).Learn(state(c.first...), state(c.second...))
		if !ok || !shapes.Same(state(c.first...), state(c.same...)) || shapes.Same(state(c.first...), state(c.different...)) {
			t.Errorf("%s: learnt %v, masks %q", name, ok, shapes.Masked())
		}
	}
}

func TestNothingIsLearntFromAMissingUpdate(t *testing.T) {
	if shapes, ok := New(nil, nil).Learn(state("-1|0", "1|5"), state()); ok || len(shapes.Masked()) > 0 {
		t.Errorf("masks %q", shapes.Masked())
	}
}

func TestARowWrittenBackIsNoChange(t *testing.T) {
	if !New(nil, nil).Same(state("-1|5", "1|5"), models.State{}) {
		t.Error("it differs")
	}
}

func TestIgnores(t *testing.T) {
	shapes := New(nil, []string{"Public.Log", `inbox."Attempts"`, "jobs.*"})
	for name, want := range map[[2]string]bool{
		{"log", ""}: true, {"inbox", "Attempts"}: true, {"inbox", ""}: false, {"inbox", "id"}: false, {"jobs.job", ""}: true, {"jobs", ""}: false,
	} {
		if shapes.Ignores(name[0], name[1]) != want {
			t.Errorf("%q: want %v", name, want)
		}
	}
}
