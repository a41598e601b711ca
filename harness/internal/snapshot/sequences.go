package snapshot

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

const setSequences = "SELECT setval(seq, last) FROM unnest($1::oid[], $2::int8[]) s (seq, last)"

// resetSequences queues the reset of those known to move, or of every one that has.
func (t *Tracker) resetSequences(batch *pgx.Batch, every bool) {
	var (
		places []int
		oids   []uint32
		last   []int64
		called []bool
	)
	for i, s := range t.catalog.sequences {
		if !s.pooled && (every || slices.Contains(t.drawn, i)) {
			places, oids, last, called = append(places, i), append(oids, s.oid), append(last, s.last), append(called, s.called)
		}
	}
	if len(places) == 0 {
		return
	}
	batch.Queue(`
		SELECT place, setval(seq, last, called) FROM unnest($1::int[], $2::oid[], $3::int8[], $4::bool[]) s (place, seq, last, called)
		WHERE pg_sequence_last_value(seq) IS DISTINCT FROM CASE WHEN called THEN last END`,
		places, oids, last, called,
	).Query(func(rows pgx.Rows) error {
		var place int
		_, err := pgx.ForEachRow(rows, []any{&place, nil}, func() error {
			if !slices.Contains(t.drawn, place) && !t.shifted {
				t.drawn = append(t.drawn, place)
			}
			return nil
		})
		t.shifted = false
		return err
	})
}

// ShiftSequences moves each sequence on by its Offset, until the next reset.
func (t *Tracker) ShiftSequences(ctx context.Context) error {
	var (
		oids []uint32
		last []int64
	)
	for i, s := range t.catalog.Sequences {
		if s.Offset != 0 {
			// Called, so that the reset sees that it has moved.
			step := s.Offset / int64(firstOffset+i)
			oids, last = append(oids, t.catalog.sequences[i].oid), append(last, s.Next+s.Offset-step)
		}
	}
	t.shifted = len(oids) > 0
	_, err := t.conn.Exec(ctx, setSequences, oids, last)
	return err
}
