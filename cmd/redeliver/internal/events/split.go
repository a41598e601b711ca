package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/redeliver/redeliver/cmd/redeliver/internal/text"
)

type value struct {
	json json.RawMessage
	line int
}

// split returns the JSON values of a file or, if it is one array, the elements, up to room of them.
func split(path string, data []byte, room int) ([]value, error) {
	lines := counter{data: data}
	if at := tooDeep(data); at >= 0 {
		return nil, text.Errorf(path, lines.at(at), "the JSON is nested more than %d deep, or brackets are left open", maxDepth)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	array := bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) && json.Valid(data)
	if array {
		_, _ = decoder.Token() // the opening bracket
	}
	var values []value
	for !array || decoder.More() {
		rest := data[decoder.InputOffset():]
		start := len(data) - len(bytes.TrimLeft(rest, ", \t\r\n"))
		v := value{line: lines.at(start)}
		switch err := decoder.Decode(&v.json); {
		case errors.Is(err, io.EOF):
			return values, nil
		case err != nil:
			return nil, invalid(path, data, len(data)-len(rest), v.line)
		case len(values) == room:
			return nil, text.Errorf(path, v.line, "there are more than %d events: a few of each kind are enough", maxEvents)
		}
		values = append(values, v)
	}
	return values, nil
}

// invalid explains why the value that follows offset from, and begins on line first, is not JSON.
func invalid(path string, data []byte, from, first int) error {
	var value json.RawMessage
	syntax, ok := errors.AsType[*json.SyntaxError](json.NewDecoder(bytes.NewReader(data[from:])).Decode(&value))
	if !ok {
		return text.Errorf(path, first, "the JSON that begins here is never closed")
	}
	line := (&counter{data: data}).at(from + int(syntax.Offset) - 1)
	if line > first {
		return text.Errorf(path, line, "not valid JSON: %v, in the value that begins on line %d", syntax, first)
	}
	return text.Errorf(path, line, "not valid JSON: %v. Give one JSON value a line with no commas or comments between them, or one JSON array", syntax)
}

// tooDeep returns the offset at which the nesting passes maxDepth, or -1.
func tooDeep(data []byte) int {
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return i
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return -1
}

// A counter turns rising offsets into line numbers.
type counter struct {
	data           []byte
	offset, breaks int
}

func (c *counter) at(offset int) int {
	c.breaks += bytes.Count(c.data[c.offset:offset], []byte("\n"))
	c.offset = offset
	return c.breaks + 1
}
