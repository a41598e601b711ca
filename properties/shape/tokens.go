package shape

import (
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const timePattern = `\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?`

var (
	tokenPattern = regexp.MustCompile(timePattern + `\b|\d\d:\d\d:\d\d(?:\.\d+)?|[\w+/=.-]+`)
	// generatedKey matches object keys that cannot be field names.
	generatedKey = regexp.MustCompile(`^(?:` + timePattern + `|[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12})$`)
	timeParts    = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)[:.\d]*(Z|[+-]\d\d)?:?(\d\d)?)?$`)
	digits       = regexp.MustCompile(`\d+`)
)

// walk rewrites each text in a cell: the cell itself or, if it holds a JSON
// document, each scalar in it. Array positions are no part of a path.
func walk(cell, path string, visit func(path, text string) string) string {
	if strings.HasPrefix(cell, "{") || strings.HasPrefix(cell, "[") {
		decoder := json.NewDecoder(strings.NewReader(cell))
		decoder.UseNumber()
		var document any
		if decoder.Decode(&document) == nil && decoder.InputOffset() == int64(len(cell)) {
			return walkJSON(document, path, visit)
		}
	}
	return visit(path, cell)
}

func walkJSON(value any, path string, visit func(path, text string) string) string {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			if generatedKey.MatchString(key) {
				key = "*"
			}
			parts = append(parts, strconv.Quote(key)+": "+walkJSON(member, path+"."+key, visit))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		for _, element := range value {
			parts = append(parts, walkJSON(element, path+"[]", visit))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case string:
		return strconv.Quote(walk(value, path, visit))
	case json.Number:
		return visit(path, value.String())
	case bool:
		return visit(path, strconv.FormatBool(value))
	}
	return "null"
}

// tokenize returns a text's tokens and the len(tokens)+1 gaps around them.
func tokenize(text string) (tokens, gaps []string) {
	end := 0
	for _, at := range tokenPattern.FindAllStringIndex(text, -1) {
		gaps, tokens, end = append(gaps, text[end:at[0]]), append(tokens, text[at[0]:at[1]]), at[1]
	}
	return tokens, append(gaps, text[end:])
}

// asTime reads a token as a date, a timestamp, or a count of seconds or finer
// units that falls within ten years of now.
func asTime(token string, now time.Time) (time.Time, bool) {
	if m := timeParts.FindStringSubmatch(token); m != nil {
		clock, zone := m[2], "Z"
		if clock == "" {
			clock = "00:00"
		}
		if len(m[3]) > 1 {
			zone = m[3] + ":" + (m[4] + "00")[:2]
		}
		t, err := time.Parse("2006-01-02 15:04Z07:00", m[1]+" "+clock+zone)
		return t, err == nil
	}
	if n, err := strconv.ParseFloat(token, 64); err == nil {
		for unit := 1.0; unit <= 1e9; unit *= 1e3 {
			if math.Abs(n/unit-float64(now.Unix())) < 10*366*86400 {
				return time.Unix(int64(n/unit), 0), true
			}
		}
	}
	return time.Time{}, false
}

// number returns the run-th group of digits in a token, counted from its end, and what surrounds it.
func number(token string, run int) (before string, n int64, after string, ok bool) {
	runs := digits.FindAllStringIndex(token, -1)
	if run >= len(runs) {
		return "", 0, "", false
	}
	at := runs[len(runs)-1-run]
	n, err := strconv.ParseInt(token[at[0]:at[1]], 10, 64)
	return token[:at[0]], n, token[at[1]:], err == nil
}
