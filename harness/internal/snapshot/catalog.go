package snapshot

import (
	"context"
	_ "embed" // for install.sql
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/redeliver/redeliver/models"
)

//go:embed install.sql
var install string

// firstOffset is how many values the first sequence skips in a shifted run. Each next one skips one more.
const firstOffset = 100

// A Catalog describes a database whose present rows are the starting rows. It
// holds for every copy of that database, and does not change.
type Catalog struct {
	// Tables names every table, with its columns and no rows.
	Tables    []models.Table
	Sequences []models.Sequence
	// Untracked names what can be written and is neither compared nor reset.
	Untracked []string

	// replica is set when the role may turn triggers and foreign keys off for its session.
	replica   bool
	tables    map[uint32]*table
	sequences []sequence
}

// A table is an ordinary table or a leaf partition, which goes by its root's name.
type table struct {
	models.Table
	oid    uint32
	quoted string
	// plain lists the columns that an INSERT can set, and fixed those that time cannot move.
	plain, fixed []string
	// readMade and readOld return a trial's rows and those that it replaced.
	readMade, readOld string
	// remove and restore do so too, and undo it. off and on stand around them, for the
	// triggers and foreign keys that the session cannot turn off.
	remove, restore string
	off, on         []string
	// insert takes rows as text.
	insert string
}

type sequence struct {
	oid    uint32
	last   int64
	called bool
	// pooled is set when clients draw blocks of ids from it, as Hibernate does.
	// Reset, it would give two warm instances the same block.
	pooled bool
}

// Install starts tracking every table, and takes the present rows as the starting rows.
func Install(ctx context.Context, conn *pgx.Conn) (*Catalog, error) {
	if _, err := conn.Exec(ctx, install); err != nil {
		return nil, fmt.Errorf("installing the undo log: %w", err)
	}
	c := &Catalog{tables: map[uint32]*table{}}
	_, err := conn.Exec(ctx, "SET session_replication_role = replica; RESET session_replication_role")
	c.replica = err == nil
	for _, read := range []func(context.Context, *pgx.Conn) error{c.readSequences, c.readTables, c.readUntracked} {
		if err := read(ctx, conn); err != nil {
			return nil, fmt.Errorf("reading the catalog: %w", err)
		}
	}
	return c, nil
}

func (c *Catalog) readSequences(ctx context.Context, conn *pgx.Conn) error {
	var (
		s                 sequence
		quoted            string
		step, least, most int64
		names             []string
		bounds            [][3]int64
	)
	rows, _ := conn.Query(ctx, `SELECT oid, quoted, seqincrement, seqmin, seqmax
		FROM redeliver.relations JOIN pg_sequence ON seqrelid = oid ORDER BY oid`)
	_, err := pgx.ForEachRow(rows, []any{&s.oid, &quoted, &step, &least, &most}, func() error {
		s.pooled = step >= 20
		c.sequences, names, bounds = append(c.sequences, s), append(names, quoted), append(bounds, [3]int64{step, least, most})
		return nil
	})
	for i := 0; i < len(names) && err == nil; i++ {
		s := &c.sequences[i]
		err = conn.QueryRow(ctx, "SELECT last_value, is_called FROM "+names[i], pgx.QueryExecModeSimpleProtocol).Scan(&s.last, &s.called)
		step, least, most := bounds[i][0], bounds[i][1], bounds[i][2]
		m := models.Sequence{Next: s.last, Offset: step * int64(firstOffset+i)}
		if s.called {
			m.Next += step
		}
		if end := m.Next + 2*m.Offset; end < least || end > most || s.pooled {
			m.Offset = 0
		}
		c.Sequences = append(c.Sequences, m)
	}
	return err
}

const tablesQuery = `
WITH serials AS (
    SELECT refobjid AS rel, refobjsubid AS attnum, objid AS seq FROM pg_depend JOIN pg_sequence ON seqrelid = objid WHERE deptype = 'i'
    UNION SELECT adrelid, adnum, refobjid FROM pg_attrdef d JOIN pg_depend ON objid = d.oid JOIN pg_sequence ON seqrelid = refobjid
), drawn AS (
    SELECT * FROM serials
    UNION SELECT conrelid, conkey[1], seq FROM pg_constraint JOIN serials ON (rel, attnum) = (confrelid, confkey[1]) WHERE contype = 'f'
)
SELECT t.oid, t.quoted, CASE root.nspname WHEN 'public' THEN '' ELSE root.nspname || '.' END || root.relname,
    (SELECT coalesce(json_agg(json_build_object(
        'Name', attname, 'Type', coalesce(base.typname, y.typname), 'Generated', attgenerated <> '',
        'Key', EXISTS (SELECT FROM pg_index WHERE indrelid = root.oid AND indisprimary AND attnum = ANY (indkey)),
        'Unique', EXISTS (SELECT FROM pg_index WHERE indrelid = root.oid AND indisunique AND indnkeyatts = 1 AND indkey[0] = attnum),
        'Partitions', EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = root.oid AND attnum = ANY (partattrs)),
        'Drawn', (SELECT min(seq::int8) FROM drawn d WHERE d.rel = root.oid AND d.attnum = a.attnum)) ORDER BY attnum), '[]')
     FROM pg_attribute a JOIN pg_type y ON y.oid = atttypid LEFT JOIN pg_type base ON base.oid = y.typbasetype
     WHERE attrelid = root.oid AND attnum > 0 AND NOT attisdropped),
    (SELECT coalesce(json_agg(json_build_array(off, "on")), '[]') FROM (
        SELECT format('ALTER TABLE %s DISABLE TRIGGER %I', t.quoted, tgname) AS off,
               format('ALTER TABLE %s ENABLE %s TRIGGER %I', t.quoted,
                      CASE tgenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, tgname) AS "on"
        FROM pg_trigger WHERE tgrelid = t.oid AND NOT tgisinternal AND (tgenabled IN ('A', 'R') OR tgenabled = 'O' AND NOT $1)
        UNION ALL
        SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
               format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
        FROM pg_constraint WHERE NOT $1 AND contype = 'f' AND conparentid = 0
            AND (conrelid IN (t.oid, root.oid) OR confrelid IN (t.oid, root.oid))) switches)
FROM redeliver.relations t JOIN redeliver.relations root ON root.oid = coalesce(pg_partition_root(t.oid), t.oid)
WHERE t.relkind = 'r' ORDER BY 3`

func (c *Catalog) readTables(ctx context.Context, conn *pgx.Conn) error {
	rows, _ := conn.Query(ctx, tablesQuery, c.replica)
	defer rows.Close()
	for rows.Next() {
		var (
			t       table
			columns []struct {
				models.Column
				Generated, Partitions bool
				Drawn                 uint32
			}
			switches [][2]string
			asText   = []string{"''"} // a table may have no columns
		)
		if err := rows.Scan(&t.oid, &t.quoted, &t.Name, &columns, &switches); err != nil {
			return err
		}
		for _, column := range columns {
			column.Sequence = 1 + slices.IndexFunc(c.sequences, func(s sequence) bool { return s.oid == column.Drawn })
			t.Columns, asText = append(t.Columns, column.Column), append(asText, quote(column.Name)+"::text")
			if !column.Generated {
				t.plain = append(t.plain, quote(column.Name))
			}
			if column.Generated || column.Partitions {
				t.fixed = append(t.fixed, column.Name)
			}
		}
		for _, s := range switches {
			t.off, t.on = append(t.off, s[0]), append(t.on, s[1])
		}
		plain, cells := strings.Join(t.plain, ", "), strings.Join(asText, ", ")
		made, old := " FROM ONLY "+t.quoted+" WHERE ctid = ANY ($1)", " FROM unnest($1::text[]::"+t.quoted+"[])"
		t.readMade, t.remove = "SELECT "+cells+made, "DELETE"+made+" RETURNING "+cells
		t.readOld = "SELECT " + cells + old
		t.insert = fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %[2]s%s", t.quoted, plain, old)
		t.restore = t.insert + " RETURNING " + cells
		c.tables[t.oid] = &t
		if n := len(c.Tables); n == 0 || c.Tables[n-1].Name != t.Name {
			c.Tables = append(c.Tables, t.Table)
		}
	}
	return rows.Err()
}

func (c *Catalog) readUntracked(ctx context.Context, conn *pgx.Conn) error {
	return conn.QueryRow(ctx, `SELECT coalesce(array_agg(quoted ORDER BY quoted), '{}') FROM redeliver.relations WHERE relkind IN ('m', 'f')`).
		Scan(&c.Untracked)
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }
