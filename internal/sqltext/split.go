package sqltext

import (
	"iter"
	"regexp"
	"strings"
)

// A Statement is one statement of a script.
type Statement struct {
	SQL  string
	Line int
	// Data holds the rows that follow a COPY FROM stdin.
	Data string
}

var endOfData = regexp.MustCompile(`(?m)^\\\.\r?$`)

// Split cuts a script as psql would. A backslash command is a statement of one line.
func Split(script string) iter.Seq[Statement] {
	return func(yield func(Statement) bool) {
		line := 1
		take := func(n int) string {
			taken := script[:n]
			script, line = script[n:], line+strings.Count(taken, "\n")
			return taken
		}
		for len(script) > 0 {
			if n, kind := token(script); kind == blank || script[0] == ';' {
				take(n)
				continue
			}
			s := Statement{Line: line}
			s.SQL = take(statementLength(script))
			if f := Fingerprint(s.SQL[:min(len(s.SQL), 8)]); Starts(f, "copy") && strings.Contains(Fingerprint(s.SQL), " from stdin") {
				take(through(script, 0, "\n"))
				end := endOfData.FindStringIndex(script)
				if end == nil {
					end = []int{len(script), len(script)}
				}
				s.Data = take(end[1])[:end[0]]
			}
			if !yield(s) {
				return
			}
		}
	}
}

func statementLength(s string) int {
	if s[0] == '\\' {
		return through(s, 0, "\n")
	}
	// Semicolons also stand inside the parentheses of a rule and in BEGIN ATOMIC … END.
	parentheses, blocks, previous := 0, 0, ""
	for i := 0; i < len(s); {
		n, kind := token(s[i:])
		word := s[i : i+n]
		i += n
		switch {
		case kind != other:
			continue
		case word == "(":
			parentheses++
		case word == ")":
			parentheses--
		case strings.EqualFold(word, "atomic") && strings.EqualFold(previous, "begin"), blocks > 0 && strings.EqualFold(word, "case"):
			blocks++
		case blocks > 0 && strings.EqualFold(word, "end"):
			blocks--
		case word == ";" && parentheses <= 0 && blocks == 0:
			return i
		}
		previous = word
	}
	return len(s)
}
