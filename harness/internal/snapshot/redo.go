package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A Redo is what a trial had written, in a form that any copy of the database can take over.
type Redo struct {
	tables []redone
	// places are the sequences that had moved, and last their values.
	places []int
	oids   []uint32
	last   []int64
}

// redone holds a table's rows as text.
type redone struct {
	*table
	made, old []string
}

// Capture returns all that was written since the last reset. It returns nil if that takes more than plain
// statements to do again: for a trigger that cannot be turned off, or a starting row that has no key.
func (t *Tracker) Capture(ctx context.Context) (*Redo, error) {
	changes, err := t.readLog(ctx, "SELECT "+logColumns+" FROM redeliver.log")
	if err != nil || len(t.catalog.Untracked) > 0 {
		return nil, err
	}
	r := &Redo{tables: make([]redone, len(changes))}
	var batch pgx.Batch
	for i, c := range changes {
		if len(c.off) > 0 || len(c.old) > 0 && c.keyMatch() == "" {
			return nil, nil
		}
		r.tables[i] = redone{table: c.table, old: c.old}
		batch.Queue("SELECT array_agg((t.*)::text) FROM ONLY "+c.quoted+" t WHERE ctid = ANY ($1)", c.made).
			QueryRow(func(row pgx.Row) error { return row.Scan(&r.tables[i].made) })
	}
	for i, s := range t.catalog.sequences {
		if s.pooled { // its values differ from copy to copy
			return nil, nil
		}
		batch.Queue("SELECT pg_sequence_last_value($1::oid)", s.oid).QueryRow(func(row pgx.Row) error {
			var last *int64
			err := row.Scan(&last)
			if last != nil && (!s.called || *last != s.last) {
				r.places, r.oids, r.last = append(r.places, i), append(r.oids, s.oid), append(r.last, *last)
			}
			return err
		})
	}
	return r, t.conn.SendBatch(ctx, &batch).Close()
}

// Redo writes what was captured into a database that has been reset, and logs it as any trial's writes.
func (t *Tracker) Redo(ctx context.Context, r *Redo) error {
	var batch pgx.Batch
	for _, c := range r.tables {
		if len(c.old) > 0 {
			batch.Queue(fmt.Sprintf(`WITH gone AS (
				DELETE FROM ONLY %s t USING unnest($1::text[]::%[1]s[]) o WHERE %s RETURNING t.tableoid, NULL::tid, NULL::xid, (t.*)::text, t.xmin)
				INSERT INTO redeliver.log SELECT * FROM gone`, c.quoted, c.keyMatch()), c.old)
		}
		if len(c.made) > 0 {
			batch.Queue("WITH made AS ("+c.insert+" RETURNING tableoid, ctid, xmin) INSERT INTO redeliver.log SELECT * FROM made", c.made)
		}
	}
	if len(r.oids) > 0 {
		batch.Queue(setSequences, r.oids, r.last)
	}
	for _, place := range r.places {
		if !slices.Contains(t.drawn, place) {
			t.drawn = append(t.drawn, place)
		}
	}
	return t.conn.SendBatch(ctx, &batch).Close()
}

// keyMatch is the condition that the rows t and o have the same primary key, or "" if there is none.
func (t *table) keyMatch() string {
	var equal []string
	for _, c := range t.Columns {
		if c.Key {
			equal = append(equal, fmt.Sprintf("t.%s = o.%[1]s", quote(c.Name)))
		}
	}
	return strings.Join(equal, " AND ")
}
