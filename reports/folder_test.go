package reports_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
)

const firstReplay = "exactly-once-duplicated-1.json"

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	slices.Sort(want)
	if got := slices.Sorted(maps.Keys(files(t, dir))); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func put(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestWriteAndReadBack(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "out", "deep")
	r := raced()
	r.Violations[0].History.Plan.Events[0].Body = json.RawMessage(`{"z":12345678901234567890123,"a":1.10,"a":"<&>\u00e9é` + "\u2028\u200d\U000e0001" + `"}`)
	r.Violations = append(r.Violations, r.Violations[0], r.Violations[0])
	r.Violations[2].Property, r.Violations[2].Kind = models.Invariants, "../No overdraft!"
	for range 2 {
		check(t, reports.Write(dir, &r, reports.Options{Config: filepath.Join(root, "redeliver.yaml")}))
	}
	wantFiles(t, dir, "report.json", "report.html", "junit.xml", "summary.md", firstReplay, "exactly-once-duplicated-2.json", "invariant-no-overdraft-1.json")

	if back := must(reports.Read(dir))(t); !reflect.DeepEqual(back, r) {
		t.Errorf("got  %+v\nwant %+v", back, r)
	}
	want := models.Replay{Format: 1, Property: models.ExactlyOnce, Kind: models.Duplicated, Config: "../../redeliver.yaml", Plan: r.Violations[0].History.Plan}
	if got := must(reports.ReadReplay(filepath.Join(dir, firstReplay)))(t); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestBeginSetsTheEarlierRunAside(t *testing.T) {
	dir := t.TempDir()
	o := reports.Options{Config: filepath.Join(dir, "redeliver.yaml")}
	put(t, dir, firstReplay, "the user's own")
	check(t, reports.Begin(dir))
	want := []string{firstReplay}
	for _, run := range []string{"previous/1/", "previous/2/"} {
		r := raced()
		check(t, reports.Write(dir, &r, o))
		check(t, reports.Begin(dir))
		for _, name := range []string{"report.json", "report.html", "junit.xml.old", "summary.md", "exactly-once-duplicated-2.json"} {
			want = append(want, run+name)
		}
		wantFiles(t, dir, want...)
	}
	if got := files(t, dir)[firstReplay]; got != "the user's own" {
		t.Errorf("the user's file now holds %q", got)
	}
	moved := filepath.Join(dir, "previous", "2", "exactly-once-duplicated-2.json")
	if got := must(reports.ReadReplay(moved))(t).Config; got != "../../redeliver.yaml" {
		t.Errorf("the moved replay looks for %s", got)
	}
	_, err := reports.ReadReplay(filepath.Join(dir, "exactly-once-duplicated-2.json"))
	if err == nil {
		t.Fatal("the replay is still there")
	}
	wantAll(t, err.Error(), "moved it to "+moved)
}

func TestBeginMovesNothingFromOutside(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "out")
	check(t, reports.Begin(dir))
	put(t, root, "mine.json", "{}")
	put(t, dir, "notes.txt", "")
	put(t, dir, "report.json", `{"format":1,"verdict":"fail","violations":[{"replay":"../mine.json"},{"replay":"notes.txt"},{"replay":"."}]}`)
	check(t, reports.Begin(dir))
	wantFiles(t, root, "mine.json", "out/notes.txt", "out/previous/1/report.json")
}

func TestWriteLeavesNoStaleReplay(t *testing.T) {
	dir, r := t.TempDir(), raced()
	check(t, reports.Write(dir, &r, reports.Options{}))
	check(t, reports.Write(dir, &models.Result{Verdict: models.Pass}, reports.Options{}))
	wantFiles(t, dir, "report.json", "report.html", "junit.xml", "summary.md", "previous/1/"+firstReplay)
}

func TestReadRefuses(t *testing.T) {
	for content, want := range map[string]string{
		`{"format":2,"seed":"new"}`:      "format 2 is newer",
		`{"name":"another tool's"}`:      "not a report",
		`{"format":1}`:                   "not a report",
		"{\"format\":1,\n\"trials\":}":   "report.json:2: not JSON",
		"{\"format\":1,\n\"acks\":\"\"}": "report.json:2: acks: expected a whole number",
	} {
		dir := t.TempDir()
		put(t, dir, "report.json", content)
		if _, err := reports.Read(dir); err == nil {
			t.Errorf("%s was read", content)
		} else {
			wantAll(t, err.Error(), "report.json", want)
		}
	}
}
