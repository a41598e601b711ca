package sqltext

import (
	"regexp"
	"slices"
	"strings"
)

// Every function in this file takes a fingerprint.

var (
	setup = regexp.MustCompile(`^(|(set|show|reset|discard|deallocate|listen|unlisten)\b.*|close \?|` +
		`select \?(::\w+)?( as \S+)?|` +
		`select (cast\(\? as [\w ]+(\(\?\))?\)( as \S+)?|(pg_catalog\.)?(version|current_\w+|set_config|pg_backend_pid|pg_is_in_recovery|pg_advisory_unlock_all|to_regtype)\b(\([^()]*\))?( as \S+)?))$`)
	catalog = regexp.MustCompile(`\b(from|join) \(?"?(pg_catalog|information_schema|` +
		`pg_(type|class|attribute|namespace|index|indexes|constraint|enum|range|proc|settings|database|extension|tables))\b`)
	writes  = regexp.MustCompile(`\b(insert into|delete from|merge into|truncate|update \S+( as)?( \S+)? set)\b|^(do|call|execute)\b`)
	deletes = regexp.MustCompile(`\b(?:delete from|truncate(?: table)?) (?:only )?([^ ;(),]+)`)
	words   = regexp.MustCompile(`"[^"]+"|[\pL\pN_$]+`)
)

// IsSetup reports whether the text holds nothing but pings, settings and catalog queries.
func IsSetup(fingerprint string) bool {
	for part := range strings.SplitSeq(fingerprint, ";") {
		part = strings.TrimSpace(part)
		reads := Starts(part, "select", "with") && !Writes(part) && !LocksSession(part)
		if !setup.MatchString(part) && (!reads || !catalog.MatchString(part)) {
			return false
		}
	}
	return true
}

// Starts reports whether the text begins with one of the keywords.
func Starts(fingerprint string, keywords ...string) bool {
	return slices.Contains(keywords, fingerprint[:span(fingerprint, 0, isWord)])
}

// IsBegin reports whether the text does nothing but open a transaction.
func IsBegin(fingerprint string) bool {
	first, rest, _ := strings.Cut(fingerprint, ";")
	return Starts(first, "begin", "start") && (rest == "" || IsSetup(rest))
}

// IsCommit reports whether the text is a COMMIT.
func IsCommit(fingerprint string) bool { return Starts(fingerprint, "commit", "end") }

// IsRollback reports whether the text rolls a whole transaction back.
func IsRollback(fingerprint string) bool {
	return Starts(fingerprint, "rollback", "abort") && !strings.Contains(fingerprint, " to ")
}

// Writes reports whether the text may change rows, leaving aside the functions that it calls.
func Writes(fingerprint string) bool { return writes.MatchString(fingerprint) }

// LocksSession reports whether the text may take a lock that outlasts its transaction.
func LocksSession(fingerprint string) bool { return strings.Contains(fingerprint, "advisory_lock") }

// Words returns the keywords and names in the text, unquoted.
func Words(fingerprint string) []string {
	found := words.FindAllString(fingerprint, -1)
	for i, word := range found {
		found[i] = strings.Trim(word, `"`)
	}
	return found
}

// Mentions reports whether the text names the table, with or without its schema.
func Mentions(fingerprint, table string) bool {
	return slices.Contains(Words(fingerprint), bare(table))
}

// Prunes reports whether the text deletes from the table.
func Prunes(fingerprint, table string) bool {
	return slices.ContainsFunc(deletes.FindAllStringSubmatch(fingerprint, -1), func(m []string) bool {
		return bare(m[1]) == bare(table)
	})
}

func bare(table string) string {
	return strings.ToLower(strings.Trim(table[strings.LastIndexByte(table, '.')+1:], `"`))
}
