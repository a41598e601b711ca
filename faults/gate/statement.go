package gate

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/redeliver/redeliver/internal/sqltext"
)

// A step keeps this much of its text and of each value.
const (
	maxText  = 8 << 10
	maxValue = 512
)

// A statement is what the gate knows about one SQL text.
type statement struct {
	text, fingerprint string

	setup, begin, commit, rollback bool
	// writes is set when it may change rows, by itself or through a function.
	writes bool
	// locks and unlocks are about locks that outlast a transaction.
	locks, unlocks bool
	listens        bool
	// redefines is set when it may change what prepared statements exist, or what they mean.
	redefines bool
	// wrappable is set when it means the same inside BEGIN and COMMIT.
	wrappable bool
}

// statements caches the analysis, which costs more than relaying the statement.
type statements struct {
	writers []string

	mu    sync.Mutex
	known map[string]*statement
}

func newStatements(writers []string) *statements {
	return &statements{writers: writers, known: map[string]*statement{}}
}

func (c *statements) lookUp(sql []byte) *statement {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s, ok := c.known[string(sql)]; ok {
		return s
	}
	text := string(sql)
	f := sqltext.Fingerprint(text)
	words := sqltext.Words(f)
	has := func(any ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return slices.Contains(any, w) })
	}
	s := &statement{
		text: clip(text, maxText), fingerprint: clip(f, maxText),
		begin: sqltext.IsBegin(f), commit: sqltext.IsCommit(f), rollback: sqltext.IsRollback(f),
		writes: sqltext.Writes(f) || has(c.writers...),
		locks:  sqltext.LocksSession(f), unlocks: strings.Contains(f, "advisory_unlock"), listens: has("listen"),
		redefines: has("prepare", "deallocate", "discard", "search_path", "set_config", "role", "authorization", "create", "alter", "drop"),
		wrappable: !has("begin", "call", "commit") && (!sqltext.Starts(f, "do") || !strings.Contains(strings.ToLower(text), "commit")),
	}
	s.setup = sqltext.IsSetup(f) && !s.writes
	if len(c.known) >= 4096 { // drivers that inline values never repeat a text
		clear(c.known)
	}
	if len(text) <= maxText {
		c.known[text] = s
	}
	return s
}

// arguments spells out a Bind's values for people to read.
func (s *session) arguments(bind *pgproto3.Bind, types []uint32) []string {
	args := make([]string, min(len(bind.Parameters), 100))
	for i := range args {
		raw, formats := bind.Parameters[i], bind.ParameterFormatCodes
		binary := len(formats) > 0 && formats[min(i, len(formats)-1)] == 1
		switch {
		case raw == nil:
			args[i] = "NULL"
		case binary && i < len(types) && len(raw) <= maxValue:
			args[i] = s.decode(types[i], raw)
		default:
			args[i] = printable(raw[:min(len(raw), maxValue+1)])
		}
	}
	return args
}

func (s *session) decode(oid uint32, raw []byte) (text string) {
	// The codecs trust their input, and this is the consumer's.
	defer func() {
		if recover() != nil {
			text = printable(raw)
		}
	}()
	if t, ok := s.types.TypeForOID(oid); ok && !strings.HasPrefix(t.Name, "_") {
		switch v, _ := t.Codec.DecodeDatabaseSQLValue(s.types, oid, 1, raw); v := v.(type) {
		case nil:
		case []byte:
			return printable(v)
		case time.Time:
			return v.UTC().Format(time.RFC3339Nano)
		default:
			return fmt.Sprint(v)
		}
	}
	return printable(raw)
}

func printable(raw []byte) string {
	text := clip(string(raw), maxValue)
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return clip(fmt.Sprintf(`\x%x`, raw), maxValue)
	}
	return text
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
