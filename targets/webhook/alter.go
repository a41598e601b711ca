package webhook

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/redeliver/redeliver/internal/dotted"
)

// alter changes the value at path by one character, so that the payload is
// likely to stay valid and only the reuse of its key can be held against it.
func alter(body []byte, path string) (_ []byte, ok bool) {
	value := dotted.Get(body, path)
	var changed []byte
	switch value.Type {
	case gjson.True, gjson.False:
		changed = strconv.AppendBool(nil, !value.Bool())
	case gjson.Number:
		changed = []byte(neighbour(value.Raw))
	case gjson.String:
		changed, _ = json.Marshal(neighbour(value.Str))
	case gjson.Null, gjson.JSON:
		return nil, false
	}
	return slices.Concat(body[:value.Index], changed, body[value.Index+len(value.Raw):]), true
}

// neighbour steps the last digit or ASCII letter to the next of its kind, or back from the last.
func neighbour(text string) string {
	i := strings.LastIndexFunc(text, func(r rune) bool {
		return '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	})
	if i < 0 {
		return text + "a"
	}
	next := text[i] + 1
	if strings.Contains("9fFzZ", text[i:i+1]) { // f too, so that hex stays hex
		next -= 2
	}
	return text[:i] + string(rune(next)) + text[i+1:]
}
