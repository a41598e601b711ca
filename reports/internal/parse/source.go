package parse

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
)

// A source is the text of a file. It knows where things are in it.
type source []byte

func (s source) errorAt(offset int, format string, args ...any) *Error {
	before := s[:min(max(offset, 0), len(s))]
	return &Error{1 + bytes.Count(before, []byte("\n")), fmt.Sprintf(format, args...)}
}

// errorIn returns an error at a path such as plan.faults[0].kind, or at the nearest one above it.
func (s source) errorIn(path, format string, args ...any) *Error {
	offset := 0
	_ = s.walk(reflect.TypeFor[models.Replay](), func(at string, end int) {
		if rest, ok := strings.CutPrefix(path, at); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			offset = end
		}
	})
	return s.errorAt(offset, format, args...)
}

// tooDeep returns the offset at which nesting passes maxDepth, or -1.
func (s source) tooDeep() int {
	depth, quoted := 0, false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			if depth++; depth > maxDepth {
				return i
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return -1
}

// walk reads s as a t, refusing unknown and repeated fields, and tells visit
// where the first token of each value ends.
func (s source) walk(t reflect.Type, visit func(path string, end int)) error {
	dec := json.NewDecoder(bytes.NewReader(s))
	dec.UseNumber()
	return walker{s, dec, visit}.value(t, "")
}

type walker struct {
	source
	dec   *json.Decoder
	visit func(path string, end int)
}

func (w walker) value(t reflect.Type, path string) error {
	if t == reflect.TypeFor[json.RawMessage]() || t.Kind() == reflect.Map {
		return w.dec.Decode(new(json.RawMessage))
	}
	token, err := w.dec.Token()
	if err != nil {
		return err
	}
	w.visit(path, int(w.dec.InputOffset()))
	switch {
	case token == json.Delim('[') && t.Kind() == reflect.Slice:
		for i := 0; err == nil && w.dec.More(); i++ {
			err = w.value(t.Elem(), fmt.Sprintf("%s[%d]", path, i))
		}
	case token == json.Delim('{') && t.Kind() == reflect.Struct:
		err = w.fields(t, path)
	default:
		return nil
	}
	if err == nil {
		_, err = w.dec.Token()
	}
	return err
}

func (w walker) fields(t reflect.Type, path string) error {
	names := make([]string, t.NumField())
	for i := range names {
		names[i], _, _ = strings.Cut(t.Field(i).Tag.Get("json"), ",")
	}
	seen := make([]bool, len(names))
	for w.dec.More() {
		token, err := w.dec.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key) })
		switch at := int(w.dec.InputOffset()); {
		case i < 0:
			return w.errorAt(at, "unknown field %.60q: expected one of %s", key, strings.Join(names, ", "))
		case seen[i]:
			return w.errorAt(at, "field %q is given twice", key)
		}
		seen[i] = true
		if err := w.value(t.Field(i).Type, strings.TrimPrefix(path+"."+names[i], ".")); err != nil {
			return err
		}
	}
	return nil
}
