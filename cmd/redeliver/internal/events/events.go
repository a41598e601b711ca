// Package events reads sample events from a file of JSON values, a file with one
// JSON array, or a folder of such files. Bodies keep their bytes.
package events

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/redeliver/redeliver/cmd/redeliver/internal/text"
	"github.com/redeliver/redeliver/internal/dotted"
	"github.com/redeliver/redeliver/models"
)

// The limits on all the events together.
const (
	maxMiB    = 32
	maxEvents = 10000
	maxDepth  = 100
)

// A Shape says where an event's parts are.
type Shape struct {
	// ID and Key are dotted paths into a body. ID defaults to "id".
	ID, Key string
	// Envelope says that each value is {id, key, headers, body}. The paths then stand in for a missing id or key.
	Envelope bool
}

// A Sample is an event and where it was written.
type Sample struct {
	models.Event
	Path string
	Line int
}

// Read returns the events at path, in order. Each has an id of its own.
func Read(path string, shape Shape) ([]Sample, error) {
	files, err := list(path)
	if err != nil {
		return nil, err
	}
	var samples []Sample
	seen, size := map[string]Sample{}, 0
	for _, file := range files {
		data, err := text.Read(file, maxMiB)
		if err != nil {
			return nil, err
		}
		if size += len(data); size > maxMiB<<20 {
			return nil, text.Errorf(path, 0, "the files are over the limit of %d MiB together", maxMiB)
		}
		values, err := split(file, data, maxEvents-len(samples))
		if err != nil {
			return nil, err
		}
		for _, v := range values {
			s := Sample{Path: file, Line: v.line}
			if s.Event, err = shape.event(v.json); err != nil {
				return nil, &text.Mistake{Path: file, Line: v.line, Err: err}
			}
			if first, twice := seen[s.ID]; twice {
				return nil, text.Errorf(file, v.line, "the id %q is also that of the event at %s:%d: list each event once, since redeliver makes the duplicates, "+
					"or point event.id at a field that is unique", s.ID, first.Path, first.Line)
			}
			seen[s.ID], samples = s, append(samples, s)
		}
	}
	switch {
	case len(samples) == 0:
		return nil, text.Errorf(path, 0, "there are no events: give one JSON value a line, one JSON array, or a folder of .json files")
	case shape.Key != "" && !slices.ContainsFunc(samples, func(s Sample) bool { return s.Key != "" }):
		return nil, text.Errorf(path, 0, "no event has a key at %q%s: correct event.key", shape.Key, fields(samples[0].Body))
	}
	return samples, nil
}

// list returns path or, for a folder, its event files by name, with 2 before 10.
func list(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil // reading it gives the error
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	digits, rank := regexp.MustCompile(`\d+`), map[string]string{}
	for _, e := range entries {
		name := strings.ToLower(e.Name())
		if !e.IsDir() && name[0] != '.' && slices.Contains([]string{".json", ".jsonl"}, filepath.Ext(name)) {
			file := filepath.Join(path, e.Name())
			files = append(files, file)
			rank[file] = digits.ReplaceAllStringFunc(name, func(n string) string { return fmt.Sprintf("%030s", n) })
		}
	}
	slices.SortStableFunc(files, func(a, b string) int { return strings.Compare(rank[a], rank[b]) })
	return files, nil
}

func (s Shape) event(value []byte) (e models.Event, err error) {
	if e.Body = value; s.Envelope {
		if e, err = unwrap(value); err != nil {
			return e, err
		}
	}
	path := cmp.Or(s.ID, "id")
	if e.ID = cmp.Or(e.ID, name(dotted.Get(e.Body, path))); e.ID == "" {
		if s.Envelope {
			return e, errors.New(`the envelope has no "id": give it one, as a string or a number`)
		}
		return e, fmt.Errorf("the event has no id: %q is not a string or a number in it%s. Point event.id at the id, "+
			"or set event.envelope if the id travels in a header", path, fields(e.Body))
	}
	if e.Key == "" && s.Key != "" {
		e.Key = name(dotted.Get(e.Body, s.Key))
	}
	return e, nil
}

func unwrap(value []byte) (e models.Event, err error) {
	const form = `with event.envelope each event is {"id": ..., "headers": {...}, "body": ...}`
	for field, v := range gjson.ParseBytes(value).ForEach {
		switch field.Str {
		case "id":
			e.ID = name(v)
		case "key":
			e.Key = name(v)
		case "body":
			e.Body = []byte(v.Raw)
		case "headers":
			e.Headers = map[string]string{}
			for header, content := range v.ForEach {
				if !v.IsObject() && v.Type != gjson.Null || content.Type == gjson.JSON {
					return e, errors.New(`"headers" must be an object whose values are strings`)
				}
				if content.Type != gjson.Null {
					e.Headers[header.Str] = cmp.Or(name(content), content.String())
				}
			}
		default:
			return e, fmt.Errorf("unknown field %q: %s", field.Str, form)
		}
	}
	if e.Body == nil {
		return e, errors.New(`there is no "body": ` + form)
	}
	return e, nil
}

// name returns a string, or a number as it was written.
func name(v gjson.Result) string {
	if v.Type == gjson.Number {
		return v.Raw
	}
	return v.Str
}

// fields lists the first fields of a body, for a reader who named a wrong one.
func fields(body []byte) string {
	var names []string
	if v := gjson.ParseBytes(body); v.IsObject() {
		v.ForEach(func(field, _ gjson.Result) bool {
			names = append(names, fmt.Sprintf("%.40q", field.Str))
			return len(names) < 12
		})
	}
	if len(names) == 0 {
		return ""
	}
	return " (its fields are " + strings.Join(names, ", ") + ")"
}
