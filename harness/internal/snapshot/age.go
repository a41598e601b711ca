package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/redeliver/redeliver/models"
)

// Age makes time pass for a consumer in any language, by moving back the clock
// readings in the rows that this trial wrote. movable picks the columns. Rows
// that an open transaction has locked stay as they are. It returns the columns
// that it moved, and the tables whose constraints would not let it.
func (t *Tracker) Age(ctx context.Context, d time.Duration, movable func(table, column string) bool) (moved, stuck []string, err error) {
	rows, _ := t.conn.Query(ctx, "SELECT DISTINCT rel FROM redeliver.log ORDER BY rel")
	oids, err := pgx.CollectRows(rows, pgx.RowTo[uint32])
	if err != nil {
		return nil, nil, err
	}
	for _, oid := range oids {
		table := t.catalog.tables[oid]
		var names, sets, tests []string
		for _, c := range table.Columns {
			if set, test := earlier(c, d); set != "" && !slices.Contains(table.fixed, c.Name) && movable(table.Name, c.Name) {
				names, tests = append(names, table.Name+"."+c.Name), append(tests, test)
				sets = append(sets, fmt.Sprintf("%[1]s = CASE WHEN %[2]s THEN %[3]s ELSE %[1]s END", quote(c.Name), test, set))
			}
		}
		if len(sets) == 0 {
			continue
		}
		results, err := t.conn.PgConn().Exec(ctx, fmt.Sprintf(`
			SET LOCAL lock_timeout = '200ms';
			WITH moved AS (
				UPDATE ONLY %[1]s SET %[2]s WHERE ctid = ANY (ARRAY(
					SELECT ctid FROM ONLY %[1]s WHERE ctid = ANY (ARRAY(SELECT made FROM redeliver.log WHERE rel = %[3]d)) AND (%[4]s)
					FOR NO KEY UPDATE SKIP LOCKED))
				RETURNING tableoid, ctid, xmin)
			INSERT INTO redeliver.log SELECT * FROM moved`,
			table.quoted, strings.Join(sets, ", "), oid, strings.Join(tests, " OR "))).ReadAll()
		switch refusal, refused := errors.AsType[*pgconn.PgError](err); {
		case refused && refusal.Severity == "ERROR" && !strings.HasPrefix(refusal.Code, "53"):
			stuck = append(stuck, table.Name)
		case err != nil:
			return nil, nil, err
		case results[1].CommandTag.RowsAffected() > 0:
			moved = append(moved, names...)
		}
	}
	return moved, stuck, nil
}

// earlier returns SQL for the column's value d earlier, and for whether it holds a time at all.
func earlier(c models.Column, d time.Duration) (set, test string) {
	name := quote(c.Name)
	switch c.Type {
	case "timestamp", "timestamptz":
		return fmt.Sprintf("%s - interval '%d microseconds'", name, d.Microseconds()), name + " IS NOT NULL"
	case "date":
		return fmt.Sprintf("%s - %d", name, d/(24*time.Hour)), name + " IS NOT NULL"
	case "int4", "int8", "float8", "numeric":
		if c.Sequence > 0 {
			return "", ""
		}
		// A number is a time if it is within a year of now, in some unit.
		const year = 366 * 24 * time.Hour
		var tests []string
		now := time.Now()
		for _, unit := range []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond} {
			test := fmt.Sprintf("%s BETWEEN %d AND %d", name, now.Add(-year).UnixNano()/int64(unit), now.Add(year).UnixNano()/int64(unit))
			set, tests = set+fmt.Sprintf(" WHEN %s THEN %d", test, d/unit), append(tests, test)
		}
		return name + " - CASE" + set + " END", "(" + strings.Join(tests, " OR ") + ")"
	}
	return "", ""
}
