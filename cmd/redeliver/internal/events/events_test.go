package events_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/redeliver/redeliver/cmd/redeliver/internal/events"
)

func read(t *testing.T, files map[string]string, shape events.Shape) string {
	t.Helper()
	t.Chdir(t.TempDir())
	tree := fstest.MapFS{}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	if err := os.CopyFS(".", tree); err != nil {
		t.Fatal(err)
	}
	samples, err := events.Read("e", shape)
	if err != nil {
		return err.Error()
	}
	var shown []string
	for _, s := range samples {
		shown = append(shown, fmt.Sprintf("%d %s %s %v %s", s.Line, s.ID, s.Key, s.Headers, s.Body))
	}
	return strings.Join(shown, "|")
}

func TestForms(t *testing.T) {
	const a, b = `{"id": 12345678901234567890123, "n": 1.10, "s": "<\u00e9é[\""}`, "{\n \"id\": \"b\"}"
	want := func(first, second int) string {
		return fmt.Sprintf("%d 12345678901234567890123  map[] %s|%d b  map[] %s", first, a, second, b)
	}
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"lines":   {map[string]string{"e": a + "\n" + b}, want(1, 2)},
		"Windows": {map[string]string{"e": "\ufeff\r\n" + a + " \r\n\r\n" + b + "\r\n\r\n"}, want(2, 4)},
		"array":   {map[string]string{"e": "[\n" + a + ",\n\n" + b + "\n]\n"}, want(2, 4)},
		"folder":  {map[string]string{"e/2.JSON": a, "e/10.json": b, "e/._2.json": "\x00", "e/README": "x"}, want(1, 1)},
	} {
		if got := read(t, c.files, events.Shape{}); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
	}
}

func TestShapes(t *testing.T) {
	for _, c := range []struct {
		shape         events.Shape
		content, want string
	}{
		{events.Shape{ID: "d.0.@id", Key: "k*"}, `{"kk":1,"k*":2,"d":[{"@id":"x"}]}`, `1 x 2 map[] {"kk":1,"k*":2,"d":[{"@id":"x"}]}`},
		{events.Shape{Envelope: true, Key: "k"}, `{"id": 7, "headers": {"A": "b", "N": 1.0}, "body": {"k":  "v"}}`, `1 7 v map[A:b N:1.0] {"k":  "v"}`},
	} {
		if got := read(t, map[string]string{"e": c.content}, c.shape); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestMistakes(t *testing.T) {
	const first = "{\"id\": \"a\"}\n"
	for _, c := range []struct {
		envelope      bool
		content, want string
	}{
		{false, "\n", `e: there are no events`},
		{false, "[]", `e: there are no events`},
		{false, first + `{"ID": "b"}`, `e:2: the event has no id: .* \(its fields are "ID"\)`},
		{false, first + `{"id": null}`, `e:2: the event has no id`},
		{false, "{\"id\": 1}\n{\"id\": \"1\"}", `e:2: the id "1" is also that of the event at e:1`},
		{false, first + "\n{'id': 'b'}", `e:3: not valid JSON`},
		{false, "{\"id\": 1},\n{\"id\": 2}", `e:1: not valid JSON: .* no commas`},
		{false, "[\n" + first + ",\n]", `e:4: not valid JSON: .* begins on line 1`},
		{false, first + `{"id": "b"`, `e:2: the JSON that begins here is never closed`},
		{false, first + strings.Repeat("[", 1<<20), `e:2: the JSON is nested more than 100 deep`},
		{false, strings.Repeat(first, 10001), `e:10001: there are more than 10000 events`},
		{false, strings.Repeat(" ", 32<<20+1), `e: the file is over the limit of 32 MiB`},
		{true, `{"id": 1, "amount": 2}`, `e:1: unknown field "amount"`},
		{true, `{"id": 1}`, `e:1: there is no "body"`},
		{true, `{"body": {}}`, `e:1: the envelope has no "id"`},
		{true, `{"id": 1, "headers": ["a"], "body": 1}`, `e:1: "headers" must be an object`},
	} {
		if got := read(t, map[string]string{"e": c.content}, events.Shape{Envelope: c.envelope}); !regexp.MustCompile("^" + c.want).MatchString(got) {
			t.Errorf("%.40q:\ngot  %.200s\nwant %s", c.content, got, c.want)
		}
	}
}
