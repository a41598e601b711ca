// Package replay parses replay files. It is strict, since a plan that was read
// as something else would pass without having been tried.
package replay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/redeliver/redeliver/models"
)

// The limits of a replay file.
const (
	MaxBytes = 128 << 20
	MaxDepth = 1100
)

// An Error is a mistake at one line of a file.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Parse returns the replay in data, with its event bodies compacted. Its errors are of type *Error.
func Parse(data []byte) (r models.Replay, err error) {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return r, &Error{1, "the file is UTF-16: save it as UTF-8"}
	}
	src := source(bytes.TrimPrefix(data, []byte("\ufeff")))
	if len(bytes.TrimSpace(src)) == 0 {
		return r, &Error{1, "the file is empty"}
	}
	if at := src.tooDeep(); at >= 0 {
		return r, src.errorAt(at, "nested more than %d levels deep", MaxDepth)
	}
	// The version comes first: a newer format may have fields that this one lacks.
	var head struct {
		Format  int
		Verdict json.RawMessage
	}
	if err := src.decode(&head); err != nil {
		return r, err
	}
	switch {
	case head.Verdict != nil:
		return r, &Error{1, `this is a report: give one of the files that it names under "replay"`}
	case head.Format > models.Format:
		return r, src.errorIn("format", "format %d is newer than this redeliver, which reads format %d: upgrade it", head.Format, models.Format)
	case head.Format < 1:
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
	for i, e := range r.Plan.Events {
		var body bytes.Buffer
		_ = json.Compact(&body, e.Body) // it has been decoded
		r.Plan.Events[i].Body = body.Bytes()
	}
	return r, nil
}

func (s source) decode(into any) error {
	err := json.Unmarshal(s, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return s.errorAt(int(syntax.Offset)-1, "not JSON: %v", syntax)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return &Error{1, "not a replay file: it must be one JSON object"}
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
