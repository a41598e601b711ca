// Package parse reads back the JSON files that reports writes, and says at which
// line one is wrong.
package parse

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/redeliver/redeliver/models"
)

// maxDepth bounds the nesting of a file.
const maxDepth = 1100

// An Error is a mistake at one line of a file.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// A head is what tells our files apart.
type head struct {
	Format  int
	Verdict json.RawMessage
}

// open checks what comes before any field: the encoding, the nesting and the
// version, since a newer format may have fields that this one lacks.
func open(data []byte) (src source, h head, err error) {
	src = bytes.TrimPrefix(data, []byte("\ufeff"))
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return nil, h, &Error{1, "the file is UTF-16: save it as UTF-8"}
	}
	if len(bytes.TrimSpace(src)) == 0 {
		return nil, h, &Error{1, "the file is empty"}
	}
	if at := src.tooDeep(); at >= 0 {
		return nil, h, src.errorAt(at, "nested more than %d levels deep", maxDepth)
	}
	if err = src.decode(&h); err == nil && h.Format > models.Format {
		err = src.errorIn("format", "format %d is newer than this redeliver, which reads format %d: upgrade it", h.Format, models.Format)
	}
	return src, h, err
}

// Report returns the result in data. It skips fields that it does not know.
func Report(data []byte) (r models.Result, err error) {
	src, h, err := open(data)
	if err == nil {
		err = src.decode(&r)
	}
	if err != nil {
		return models.Result{}, err
	}
	if h.Format < 1 || h.Verdict == nil {
		return models.Result{}, &Error{1, `not a report: it needs "format" and "verdict"`}
	}
	for _, v := range r.Violations {
		if h := v.History; h != nil {
			compactBodies(h.Plan)
			for i := range h.Attempts {
				compact(&h.Attempts[i].Answer.Response)
			}
		}
	}
	return r, nil
}

// Replay returns the replay in data. It is strict, since a plan that was read as
// something else would pass without having been tried.
func Replay(data []byte) (r models.Replay, err error) {
	src, h, err := open(data)
	switch {
	case err != nil:
		return r, err
	case h.Verdict != nil:
		return r, &Error{1, `this is a report: give one of the files that it names under "replay"`}
	case h.Format < 1:
		return r, src.errorIn("format", `not a replay file: it needs "format": %d`, models.Format)
	}
	if err := src.decode(&r); err != nil {
		return models.Replay{}, err
	}
	if err := src.walk(reflect.TypeOf(r), func(string, int) {}); err != nil {
		return models.Replay{}, err
	}
	if m := validate(r); m != nil {
		return models.Replay{}, src.errorIn(m.path, "%s: %s", m.path, m.cause)
	}
	compactBodies(r.Plan)
	return r, nil
}

func compactBodies(p models.Plan) {
	for i := range p.Events {
		compact(&p.Events[i].Body)
	}
}

// compact takes out the indentation that saving put in.
func compact(raw *json.RawMessage) {
	var b bytes.Buffer
	if json.Compact(&b, *raw) == nil {
		*raw = b.Bytes()
	}
}

func (s source) decode(into any) error {
	err := json.Unmarshal(s, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return s.errorAt(int(syntax.Offset)-1, "not JSON: %v", syntax)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return &Error{1, "it must be one JSON object"}
		}
		return s.errorAt(int(wrong.Offset)-1, "%s: expected %s, found %s", wrong.Field, describe(wrong.Type), wrong.Value)
	}
	return err
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	default:
		return "a whole number"
	}
}
