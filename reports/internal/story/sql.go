package story

import (
	"regexp"
	"strings"

	"github.com/redeliver/redeliver/reports/internal/trace"
)

// longSQL is the length from which a statement is abbreviated in its row.
const longSQL = 100

var (
	plainName  = regexp.MustCompile(`"([a-z_][a-z0-9_]*)"`)
	columnList = regexp.MustCompile(`(?i)\b(select|returning) (?:[\w."]+(?: as [\w"]+)?, ?){3,}[\w."]+(?: as [\w"]+)?( from |$)`)
)

// abbreviate takes out of a long statement what ORMs pad it with, so that its
// conditions stay in view: needless quotes, its only table's name before each
// column, and lists of plain columns. Literals stay as they are.
func abbreviate(sql string, op trace.Op) string {
	if len(sql) < longSQL || strings.Contains(sql, `\'`) || strings.Contains(sql, "$$") {
		return sql
	}
	oneTable := op.Table != "" && (len(op.Reads) == 0 || len(op.Reads) == 1 && op.Verb == trace.Select) && op.Verb != trace.Insert
	parts := strings.Split(sql, "'")
	for i := 0; i < len(parts); i += 2 {
		if oneTable {
			parts[i] = strings.NewReplacer(` "`+op.Table+`".`, " ", `("`+op.Table+`".`, "(").Replace(parts[i])
		}
		parts[i] = columnList.ReplaceAllString(plainName.ReplaceAllString(parts[i], "$1"), "$1 …$2")
	}
	return strings.Join(parts, "'")
}
