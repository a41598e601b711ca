// Package sqltext reads SQL without parsing it: enough to address a statement,
// and to tell a driver's chatter from a consumer's work.
package sqltext

import (
	"regexp"
	"strings"
)

// generatedNames are the names that drivers number or draw at random.
var generatedNames = regexp.MustCompile(`(^|; )((?:release |rollback to )?savepoint|release|rollback to|declare|close|fetch[^;]* (?:from|in)) [^ ;]+`)

// Fingerprint returns sql in lower case, without comments, and with each
// literal and parameter replaced by a question mark.
func Fingerprint(sql string) string {
	var out strings.Builder
	space := false
	for len(sql) > 0 {
		n, kind := token(sql)
		text := sql[:n]
		sql = sql[n:]
		if kind == blank {
			space = out.Len() > 0
			continue
		}
		if space {
			out.WriteByte(' ')
		}
		if space = false; kind == value {
			text = "?"
		}
		out.WriteString(strings.ToLower(text))
	}
	// An inlined number may or may not have a sign.
	fingerprint := strings.ReplaceAll(strings.Trim(out.String(), "; "), "-?", "?")
	return generatedNames.ReplaceAllString(fingerprint, "$1$2 ?")
}

type kind int

const (
	other kind = iota
	blank
	value
)

// token returns the length, at least 1, and the kind of the token that s starts with.
func token(s string) (int, kind) {
	switch c := s[0]; {
	case c <= ' ':
		return 1, blank
	case strings.HasPrefix(s, "--"):
		return span(s, 2, func(c byte) bool { return c != '\n' && c != '\r' }), blank
	case strings.HasPrefix(s, "/*"):
		return through(s, 2, "*/"), blank
	case c == '"':
		return through(s, 1, `"`), other
	case c == '\'':
		return quoted(s, 1, false), value
	case c|0x20 == 'e' && strings.HasPrefix(s[1:], "'"):
		return quoted(s, 2, true), value
	case c == '$':
		n := span(s, 1, isWord)
		if strings.HasPrefix(s[n:], "$") {
			return through(s, n+1, s[:n+1]), value
		}
		return n, value
	case '0' <= c && c <= '9':
		return span(s, 1, func(c byte) bool { return isWord(c) || c == '.' }), value
	case isWord(c):
		return span(s, 1, func(c byte) bool { return isWord(c) || c == '$' }), other
	}
	return 1, other
}

func isWord(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func span(s string, i int, in func(byte) bool) int {
	for i < len(s) && in(s[i]) {
		i++
	}
	return i
}

func through(s string, i int, end string) int {
	if n := strings.Index(s[i:], end); n >= 0 {
		return i + n + len(end)
	}
	return len(s)
}

func quoted(s string, i int, escapes bool) int {
	for ; i < len(s); i++ {
		switch {
		case escapes && s[i] == '\\', strings.HasPrefix(s[i:], "''"):
			i++
		case s[i] == '\'':
			return i + 1
		}
	}
	return len(s)
}
