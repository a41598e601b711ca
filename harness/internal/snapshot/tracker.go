// Package snapshot reads what a trial wrote and undoes it, in one go. A trigger
// on every table logs each change, so the cost follows the rows that were
// written, by whatever trigger or cascade, and not the size of the database.
package snapshot

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/redeliver/redeliver/internal/pgconnect"
	"github.com/redeliver/redeliver/models"
)

// vacuumEvery is how many resets' dead rows are let pile up.
const vacuumEvery = 128

// A Tracker follows one database. It is not safe for concurrent use.
type Tracker struct {
	catalog *Catalog
	config  *pgconn.Config
	conn    *pgx.Conn
	reader  *pgx.Conn // for users' queries; opened on demand

	resets int
	// written and drawn are the tables and sequences that any trial has used.
	written map[*table]bool
	drawn   []int
	// shifted hides which sequences a trial drew from, so the next reset checks again.
	shifted, recheck bool
}

// Open connects to a database that catalog describes.
func Open(ctx context.Context, config *pgconn.Config, catalog *Catalog) (*Tracker, error) {
	own := config.Copy()
	// The planner would scan a table that was empty when it last looked.
	maps.Copy(own.RuntimeParams, map[string]string{"enable_seqscan": "off", "lock_timeout": "20s", "plan_cache_mode": "force_generic_plan"})
	if catalog.replica {
		own.RuntimeParams["session_replication_role"] = "replica"
	}
	conn, err := pgconnect.Pgx(ctx, own)
	return &Tracker{catalog: catalog, config: config, conn: conn, written: map[*table]bool{}}, err
}

// Close disconnects.
func (t *Tracker) Close(ctx context.Context) error {
	if t.reader != nil {
		return errors.Join(t.reader.Close(ctx), t.conn.Close(ctx))
	}
	return t.conn.Close(ctx)
}

// Changes counts the row changes that have been committed since the last reset.
func (t *Tracker) Changes(ctx context.Context) (n int, err error) {
	err = t.conn.QueryRow(ctx, "SELECT count(*) FROM redeliver.log").Scan(&n)
	return n, err
}

// NewTables returns the quoted names of tables that the catalog does not know.
func (t *Tracker) NewTables(ctx context.Context) (names []string, err error) {
	err = t.conn.QueryRow(ctx, "SELECT array_agg(quoted) FROM redeliver.relations WHERE relkind = 'r' AND NOT tracked").Scan(&names)
	return names, err
}

// Reset restores the starting rows and sequences, and returns what had changed.
// No transaction of the consumer's may be open.
func (t *Tracker) Reset(ctx context.Context) ([]models.Table, error) {
	changes, err := t.readLog(ctx, "DELETE FROM redeliver.log RETURNING "+logColumns)
	if err != nil {
		return nil, err
	}
	// A sequence that only rolled-back inserts drew from leaves no trace in the log.
	everySequence := t.resets%32 == 0 || t.shifted || t.recheck
	t.recheck = t.shifted
	for _, c := range changes {
		everySequence = everySequence || !t.written[c.table]
		t.written[c.table] = true
	}
	var batch pgx.Batch
	undo(&batch, changes)
	t.resetSequences(&batch, everySequence)
	if batch.Len() > 0 {
		if err := t.conn.SendBatch(ctx, &batch).Close(); err != nil {
			return nil, err
		}
	}
	if t.resets++; t.resets%vacuumEvery == 0 || len(changes) > 0 && len(changes[0].made) > 1000 {
		names := []string{"redeliver.log"}
		for table := range t.written {
			names = append(names, table.quoted)
		}
		_, err = t.conn.Exec(ctx, "VACUUM (TRUNCATE false, SKIP_LOCKED) "+strings.Join(names, ", "))
	}
	return tables(changes), err
}

// Peek returns what Reset would, and leaves the database as it is.
func (t *Tracker) Peek(ctx context.Context) ([]models.Table, error) {
	changes, err := t.readLog(ctx, "SELECT "+logColumns+" FROM redeliver.log")
	if len(changes) > 0 {
		var batch pgx.Batch
		for _, c := range changes {
			c.queue(&batch, c.readMade, c.readOld)
		}
		err = t.conn.SendBatch(ctx, &batch).Close()
	}
	return tables(changes), err
}

// A change is what happened to one table.
type change struct {
	*table
	made []pgtype.TID
	old  []string
	// added and removed are filled in by queue.
	added, removed []models.Row
}

// queue adds the statements that return the rows which were made, and those which they replaced.
func (c *change) queue(batch *pgx.Batch, made, old string) {
	if len(c.made) > 0 {
		batch.Queue(made, c.made).Query(func(rows pgx.Rows) error { return collect(rows, 1, &c.added) })
	}
	if len(c.old) > 0 {
		batch.Queue(old, c.old).Query(func(rows pgx.Rows) error { return collect(rows, 1, &c.removed) })
	}
}

const logColumns = "rel, made, made_by, old, old_by"

// readLog returns the net effect of the log's entries.
func (t *Tracker) readLog(ctx context.Context, query string) ([]*change, error) {
	type entry struct {
		rel           uint32
		made          pgtype.TID
		madeBy, oldBy pgtype.Uint32
		old           pgtype.Text
	}
	var (
		e       entry
		entries []entry
		ours    = map[uint32]bool{}
	)
	rows, _ := t.conn.Query(ctx, query)
	if _, err := pgx.ForEachRow(rows, []any{&e.rel, &e.made, &e.madeBy, &e.old, &e.oldBy}, func() error {
		entries, ours[e.madeBy.Uint32] = append(entries, e), true
		return nil
	}); err != nil {
		return nil, err
	}
	byTable := map[uint32]*change{}
	for _, e := range entries {
		c := byTable[e.rel]
		if c == nil {
			c = &change{table: t.catalog.tables[e.rel]}
			byTable[e.rel] = c
		}
		if e.made.Valid {
			c.made = append(c.made, e.made)
		}
		if e.old.Valid && !ours[e.oldBy.Uint32] {
			c.old = append(c.old, e.old.String)
		}
	}
	return slices.SortedFunc(maps.Values(byTable), func(a, b *change) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.oid, b.oid))
	}), nil
}

// undo queues the statements that undo the changes. What they return is the snapshot.
func undo(batch *pgx.Batch, changes []*change) {
	var off, on []string
	for _, c := range changes {
		for i, statement := range c.off {
			if !slices.Contains(off, statement) {
				off, on = append(off, statement), append(on, c.on[i])
				batch.Queue(statement)
			}
		}
	}
	for _, c := range changes {
		c.queue(batch, c.remove, c.restore)
	}
	for _, statement := range on {
		batch.Queue(statement)
	}
}

func collect(rows pgx.Rows, skip int, into *[]models.Row) error {
	for rows.Next() {
		cells := rows.RawValues()[skip:]
		row := make(models.Row, len(cells))
		for i, cell := range cells {
			if row[i] = string(cell); cell == nil {
				row[i] = models.Null
			}
		}
		*into = append(*into, row)
	}
	return rows.Err()
}

// tables joins the partitions of each table.
func tables(changes []*change) (all []models.Table) {
	for _, c := range changes {
		if len(all) == 0 || all[len(all)-1].Name != c.Name {
			all = append(all, c.Table)
		}
		last := &all[len(all)-1]
		last.Rows, last.Removed = append(last.Rows, c.added...), append(last.Removed, c.removed...)
	}
	return all
}
