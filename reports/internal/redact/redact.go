// Package redact takes secrets out of a result.
//
// A secret becomes <secret>. In a plan it becomes <secret:TAG>, which whoever
// has the same secret can turn back, so that a replay stays exact.
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	mask = "<secret>"
	// passwordMask is itself a valid password, since nothing can turn it back.
	passwordMask = "xxxxx"
)

var (
	marker = regexp.MustCompile(`<secret(:[0-9a-z]+)?>`)
	// A password stands before a URL's last @, or in a parameter of a URL or a DSN.
	urlPassword   = regexp.MustCompile(`(:\\?/\\?/[^\s:/?#"'\\]*:)([^\s/?#"\\]+)(@)`)
	paramPassword = regexp.MustCompile(`(?i)((?:[?&;]|\\u0026)(?:ssl)?password=|\b(?:host|user|dbname|port)=\S+ +password=)([^\s&;"'\\$?][^\s&;"'\\]*)()`)
)

// A Redactor hides a set of secrets. It is for one goroutine.
type Redactor struct {
	forms []form
	keys  map[string][]byte // by secret, made when first needed
}

// New returns a Redactor of the secrets and of the passwords inside them.
func New(secrets []string) *Redactor {
	r := &Redactor{keys: map[string][]byte{}}
	for _, secret := range secrets {
		for _, part := range parts(secret) {
			r.forms = append(r.forms, formsOf(part)...)
		}
	}
	return r
}

// Text returns s without its secrets.
func (r *Redactor) Text(s string) string {
	return r.replace(s, func(form) string { return mask })
}

// replace puts with(f) in place of each form in s, and masks other passwords.
func (r *Redactor) replace(s string, with func(form) string) string {
	if found := r.find(s); len(found) > 0 {
		var b strings.Builder
		done := 0
		for _, m := range found {
			switch {
			case m.at < done:
			case m.secret == "":
				b.WriteString(s[done:m.at] + m.text)
				done = m.at + len(m.text)
			default:
				b.WriteString(s[done:m.at] + with(m.form))
				done = m.at + len(m.text)
			}
		}
		s = b.String() + s[done:]
	}
	if strings.Contains(s, "@") {
		s = maskPasswords(urlPassword, s)
	}
	if strings.Contains(s, "assword=") || strings.Contains(s, "ASSWORD=") {
		s = maskPasswords(paramPassword, s)
	}
	return s
}

func maskPasswords(pattern *regexp.Regexp, s string) string {
	return pattern.ReplaceAllStringFunc(s, func(match string) string {
		m := pattern.FindStringSubmatch(match)
		if m == nil || marker.FindString(m[2]) == m[2] {
			return match
		}
		return m[1] + passwordMask + m[3]
	})
}

// A match is a form at an offset, or with no secret a marker that is already there.
type match struct {
	form
	at int
}

// find lists the matches in s, leftmost and then longest first.
func (r *Redactor) find(s string) (found []match) {
	for _, f := range r.forms {
		for from := 0; ; {
			i := strings.Index(s[from:], f.text)
			if i < 0 {
				break
			}
			at := from + i
			from = at + 1
			if len(f.text) >= distinctive || alone(s, at, at+len(f.text)) {
				found = append(found, match{f, at})
				from = at + len(f.text)
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	for _, span := range marker.FindAllStringIndex(s, -1) {
		found = append(found, match{form{text: s[span[0]:span[1]]}, span[0]})
	}
	slices.SortStableFunc(found, func(a, b match) int { return cmp.Or(a.at-b.at, len(b.text)-len(a.text)) })
	return found
}

// alone reports whether s[from:to] is not part of a longer word. The letter of
// an escape such as \n does not count as one.
func alone(s string, from, to int) bool {
	inWord := func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }
	before, _ := utf8.DecodeLastRuneInString(s[:from])
	after, _ := utf8.DecodeRuneInString(s[to:])
	escaped := from >= 2 && s[from-2] == '\\' || from >= 3 && s[from-3] == '%'
	return (!inWord(before) || escaped) && !inWord(after)
}
