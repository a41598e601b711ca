package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// distinctive is the length from which a form is hidden inside longer words too.
const distinctive = 8

// common matches values that a report is full of for other reasons. Hiding them
// would shred it, and the gaps would give them away.
var common = regexp.MustCompile(`(?is)^(.{0,3}|-?[0-9.]{1,5}|true|false|null|none|debug|info|warn|warning|error|test|postgres|redeliver)$`)

// A form is one way in which a secret may be written.
type form struct{ secret, text string }

// parts returns a secret and what is secret inside it: a password, or the lines of a key.
func parts(secret string) []string {
	all := []string{secret, strings.TrimSpace(secret)}
	for _, pattern := range []*regexp.Regexp{urlPassword, paramPassword} {
		for _, m := range pattern.FindAllStringSubmatch(secret, -1) {
			all = append(all, m[2])
			if plain, err := url.PathUnescape(m[2]); err == nil {
				all = append(all, plain)
			}
		}
	}
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= distinctive {
			all = append(all, line)
		}
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), common.MatchString)
}

// formsOf returns a secret as it is and as logs, SQL, JSON, URLs and headers carry it.
func formsOf(secret string) (forms []form) {
	texts := []string{
		url.QueryEscape(secret), url.PathEscape(secret), strings.ReplaceAll(url.QueryEscape(secret), "+", "%20"),
		url.User(secret).String(),
		hex.EncodeToString([]byte(secret)), strings.ToUpper(hex.EncodeToString([]byte(secret))),
	}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		texts = append(texts, encoding.EncodeToString([]byte(secret)))
		// Inside a longer text, such as user:password, it starts at one of three offsets.
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), secret...))
			if own := encoded[(offset*8+5)/6 : (offset+len(secret))*8/6]; len(own) >= distinctive {
				texts = append(texts, own)
			}
		}
	}
	// Any of those may be quoted in turn, and a fingerprint is in lower case.
	for _, text := range slices.Concat(texts, quotings(secret)) {
		for _, quoted := range quotings(text) {
			texts = append(texts, quoted, strings.ToLower(quoted))
		}
	}
	slices.Sort(texts)
	for _, text := range slices.Compact(texts) {
		forms = append(forms, form{secret, text})
	}
	return forms
}

// quotings returns s as it is, and as it stands between the quotes of SQL and of JSON's many writers.
func quotings(s string) []string {
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	inJSON, _ := json.Marshal(s) // a string always encodes
	quoted := inner(strconv.Quote(s))
	return []string{
		s, strings.ReplaceAll(s, "'", "''"), strings.ReplaceAll(s, `"`, `""`),
		quoted, inner(strconv.QuoteToASCII(s)), inner(string(inJSON)), strings.ReplaceAll(quoted, "/", `\/`),
	}
}
