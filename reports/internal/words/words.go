// Package words holds the small pieces of prose that every format shares.
package words

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Block makes s safe to show: control characters, terminal escapes, direction
// overrides and invalid UTF-8 are spelt out. Line breaks and tabs stay.
func Block(s string) string {
	var b strings.Builder
	for s = strings.ReplaceAll(s, "\r\n", "\n"); s != ""; {
		c, size := utf8.DecodeRuneInString(s)
		if c == '\n' || c == '\t' || unicode.IsGraphic(c) && (c != utf8.RuneError || size > 1) {
			b.WriteString(s[:size])
		} else {
			b.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		}
		s = s[size:]
	}
	return b.String()
}

// Line is Block on one line, with each run of blanks as one space.
func Line(s string) string { return strings.Join(strings.Fields(Block(s)), " ") }

// Value is Block on one line, for data in which every blank matters.
func Value(s string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(Block(strings.ReplaceAll(s, "\r", `\r`)))
}

// Clip returns at most n characters of s, the last an ellipsis if there were more.
func Clip(s string, n int) string {
	seen, last := 0, 0
	for i := range s {
		if seen++; seen > n {
			return s[:last] + "…"
		}
		last = i
	}
	return s
}

// Number groups the digits of n in threes.
func Number(n int) string {
	s := strconv.Itoa(n)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Count returns "1 row" or "2 rows".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if stem, ok := strings.CutSuffix(noun, "y"); ok {
		noun = stem + "ie"
	}
	return Number(n) + " " + noun + "s"
}

// List returns "a, b and c".
func List(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// Sentence ends s with a full stop. It changes no letter, as s may start with a name.
func Sentence(s string) string {
	if s == "" || strings.ContainsAny(s[len(s)-1:], ".!?") {
		return s
	}
	return s + "."
}
