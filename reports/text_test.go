package reports_test

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
)

func TestTextOfAFailure(t *testing.T) {
	r := raced()
	r.Violations[0].Replay = "it's.json"
	want := strings.ReplaceAll(string(must(os.ReadFile("testdata/raced.txt"))(t)), "\r\n", "\n")
	if got := text(t, r, reports.Options{}); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	colored := text(t, r, reports.Options{Color: true})
	stripped := regexp.MustCompile(`(?m) +$`).ReplaceAllString(regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(colored, ""), "")
	if colored == want || stripped != want {
		t.Errorf("colour must add escapes and nothing else:\n%s", colored)
	}
}

func TestPassSaysWhatItCovers(t *testing.T) {
	r := models.Result{
		Verdict: models.Pass, Trials: 1200, Depth: 1, Samples: 200, Coverage: []models.Coverage{{Fault: models.Crash, Trials: 7}},
		NotObserved: []string{"outbound calls"}, Masked: []string{"loans.id"},
	}
	all := everything(t, r, reports.Options{})
	for _, name := range []string{"text", "report.html", "summary.md", "junit.xml"} {
		wantAll(t, all[name], "1,200 trials", "Depth 1", "was not finished", "200 random plans", "crash 7", "Not observed", "outbound calls", "loans.id")
	}
	wantAll(t, all["report.json"], `"violations": []`, `"format": 1`)
}

func TestLongHistoryIsCutToWhatMatters(t *testing.T) {
	got := text(t, long(), reports.Options{})
	wantAll(t, got, "5004", "✗ cut-after", "steps not shown", "COMMIT takes effect, but the connection is reset")
	if lines := strings.Count(got, "\n"); lines > 100 {
		t.Errorf("%d lines", lines)
	}
}

func TestLongSQLKeepsItsCondition(t *testing.T) {
	s := newScript("e1")
	s.send("e1#1")
	s.sql("e1#1", 0, `SELECT `+strings.Repeat(`"orders"."some_column", `, 30)+`"orders"."id" FROM "orders" WHERE "orders"."Note" = '"orders"."id"'`)
	all := everything(t, s.result(), reports.Options{})
	wantAll(t, all["text"], `SELECT … FROM orders WHERE "Note" = '"orders"."id"'`)
	wantAll(t, all["report.html"], "some_column")
}

func TestMatrix(t *testing.T) {
	safe := models.Result{Name: "shop/safe", Verdict: models.Pass, Coverage: []models.Coverage{{Fault: models.Duplicate, Trials: 9}}}
	var got strings.Builder
	check(t, reports.Matrix(&got, []models.Result{raced(), safe, {Name: "shop/mute", Cause: "no SQL crossed the gate"}}, reports.Options{}))
	wantAll(t, strings.Join(strings.Fields(got.String()), " "),
		"shop duplicate after payments FAIL ✗ ✓ └ "+reports.Story(raced().Violations[0]),
		"safe pass ✓ · mute ???? · · └ inconclusive: no SQL crossed the gate", "1 pass, 1 fail, 1 inconclusive")
}

func TestJUnit(t *testing.T) {
	type problem struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
	for verdict, want := range map[models.Verdict][2]int{models.Pass: {0, 0}, models.Fail: {1, 0}, models.Inconclusive: {0, 1}, "": {0, 1}} {
		r := models.Result{Verdict: verdict}
		if verdict == models.Fail {
			r = raced()
		}
		var got struct {
			Suite struct {
				Tests    int       `xml:"tests,attr"`
				Failures int       `xml:"failures,attr"`
				Errors   int       `xml:"errors,attr"`
				Failure  []problem `xml:"testcase>failure"`
				Error    []problem `xml:"testcase>error"`
			} `xml:"testsuite"`
		}
		check(t, xml.Unmarshal([]byte(everything(t, r, reports.Options{})["junit.xml"]), &got))
		s := got.Suite
		if s.Tests != 1 || [2]int{s.Failures, s.Errors} != want || [2]int{len(s.Failure), len(s.Error)} != want {
			t.Errorf("%q: %+v", verdict, s)
		}
		for _, f := range s.Failure {
			wantAll(t, f.Message+f.Text, "two copies of e1 overlap", "UPDATE accounts", "redeliver replay")
		}
	}
}

// hostile tries to leave the text of each format.
const hostile = "\"'></script><script>window.escaped=1</script><img src=//localhost/x onerror=\"window.escaped=1\">]]>--> \x1b[2J\x1b]0;t\a\u009b\u202e\x00\xff\xfe\r" +
	"\n::error::x\n```\n````\n</details>\n# head\n[link](http://localhost) www.example.com |cell| **bold** {{.}}"

func TestHostileTextStaysText(t *testing.T) {
	for _, verdict := range []models.Verdict{models.Fail, models.Inconclusive} {
		r := saying(hostile)
		r.Verdict = verdict
		all := everything(t, r, reports.Options{})
		all["error"] = reports.Error(errors.New(hostile), reports.Options{})
		all["story"] = reports.Story(r.Violations[0])
		for name, content := range all {
			if !utf8.ValidString(content) {
				t.Errorf("%s is not UTF-8", name)
			}
			// JSON keeps the data as it was, and escapes only what its syntax needs.
			unsafe := func(c rune) bool {
				return c != '\n' && c != '\t' && (c < ' ' || !strings.HasSuffix(name, ".json") && !unicode.IsGraphic(c))
			}
			if i := strings.IndexFunc(content, unsafe); i >= 0 {
				t.Errorf("%s holds %q", name, content[i:i+3])
			}
			if strings.HasSuffix(name, ".html") && (strings.Count(content, "<script") != 1 || strings.Contains(content, "<img")) {
				t.Errorf("%s holds the consumer's markup", name)
			}
			if strings.HasSuffix(name, ".md") {
				var page strings.Builder
				check(t, goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(content), &page))
				if found := regexp.MustCompile(`<(script|img|a |h1|strong>bold)`).FindString(page.String()); found != "" {
					t.Errorf("%s renders %s", name, found)
				}
			}
		}
		if regexp.MustCompile(`(?m)^\s*::`).MatchString(all["text"]) {
			t.Error("a line of the text is a workflow command")
		}
		check(t, xml.Unmarshal([]byte(all["junit.xml"]), new(struct{})))
		wantAll(t, all["text"], `\x1b[2J`, `\xff`, "</script>")
	}
}

// Histories come back from report.json too, so none may make a format panic.
func FuzzHistory(f *testing.F) {
	for _, r := range []models.Result{raced(), saying("x")} {
		f.Add([]byte(everything(f, r, reports.Options{})["report.json"]))
	}
	f.Add([]byte(`{"violations":[{"diffs":[{"expected":[null,[]],"actual":[null,["a"],["b","c"]]}],"history":{"steps":[
		{"kind":"woke"},{"kind":"sql","wrote":true,"committed":true,"faults":[{}]},{"kind":"sent","actor":"a"},{"kind":"woke","actor":"a"},{"kind":"died"},{}]}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var r models.Result
		if json.Unmarshal(data, &r) == nil && !utf8.ValidString(text(t, r, reports.Options{})) {
			t.Error("not UTF-8")
		}
	})
}
