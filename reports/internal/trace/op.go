package trace

import (
	"regexp"
	"strings"

	"github.com/redeliver/redeliver/models"
)

// A Verb is what a gated step does.
type Verb string

// The verbs. A step that is none of these, and a mark, has the empty one.
const (
	Begin    Verb = "BEGIN"
	Commit   Verb = "COMMIT"
	Rollback Verb = "ROLLBACK"
	Select   Verb = "SELECT"
	Insert   Verb = "INSERT"
	Update   Verb = "UPDATE"
	Delete   Verb = "DELETE"
	Lock     Verb = "LOCK"
	Call     Verb = "call"
	Redis    Verb = "Redis"
)

// An Op is the gist of a step, read from its fingerprint without parsing it.
type Op struct {
	Verb Verb
	// Table is the table written, or else the first one read, without its schema.
	// For a call it is the service, and for Redis it is "Redis".
	Table string
	// Reads lists the tables that the statement selects from.
	Reads []string
}

// Changes reports whether the statement is one that changes rows when it matches any.
func (o Op) Changes() bool { return o.Verb == Insert || o.Verb == Update || o.Verb == Delete }

// tableName also matches a name that was hidden as a secret.
const tableName = `(?:only )?((?:(?:"[^"]+"|<secret>|[\pL_][\pL\pN_$]*)\.?)+)`

var (
	writes = regexp.MustCompile(`\b(insert|merge) into ` + tableName + `|\b(delete) from ` + tableName +
		`|\b(update) ` + tableName + `(?: as)?(?: \S+)? set\b`)
	// The other uses of FROM are matched too, so that they can be left out.
	reads   = regexp.MustCompile(`(\bdelete |\bdistinct |\bextract ?\(\S+ )?\b(?:from|join) ` + tableName + `(\()?`)
	control = regexp.MustCompile(`^(?:(begin|start transaction)[^;]*(?:; set [^;]*)*|(commit|end)\b.*|(rollback|abort)(?: work| transaction)?)$`)
)

func opOf(s models.Step) (op Op) {
	switch s.Kind {
	case models.Call:
		service, _, _ := strings.Cut(s.Text, " ")
		return Op{Verb: Call, Table: service}
	case models.Redis:
		return Op{Verb: Redis, Table: "Redis"}
	case models.SQL:
	default:
		return op
	}
	sql := s.Fingerprint
	for _, m := range reads.FindAllStringSubmatch(sql, -1) {
		if m[1] == "" && m[3] == "" {
			op.Reads = append(op.Reads, Bare(m[2]))
		}
	}
	if m := writes.FindStringSubmatch(sql); m != nil {
		op.Verb = map[string]Verb{"insert": Insert, "merge": Update, "delete": Delete, "update": Update}[m[1]+m[3]+m[5]]
		op.Table = Bare(m[2] + m[4] + m[6])
		return op
	}
	switch m := control.FindStringSubmatch(sql); {
	case m != nil && m[1] != "":
		op.Verb = Begin
	case m != nil && m[2] != "":
		op.Verb = Commit
	case m != nil:
		op.Verb = Rollback
	case strings.Contains(sql, "advisory") && !strings.Contains(sql, "unlock"), strings.HasPrefix(sql, "lock "):
		op.Verb = Lock
	case len(op.Reads) > 0:
		op.Verb, op.Table = Select, op.Reads[0]
	}
	return op
}

// Bare returns a table's name without its schema and quotes, in lower case.
func Bare(table string) string {
	return strings.ToLower(strings.Trim(table[strings.LastIndexByte(table, '.')+1:], `"`))
}
