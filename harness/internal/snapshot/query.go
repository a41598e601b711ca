package snapshot

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/redeliver/redeliver/internal/pgconnect"
	"github.com/redeliver/redeliver/models"
)

// Query runs a user's query, which may only read, and returns its rows as text.
func (t *Tracker) Query(ctx context.Context, sql string) (table models.Table, err error) {
	if t.reader == nil {
		config := t.config.Copy()
		config.RuntimeParams["default_transaction_read_only"], config.RuntimeParams["lock_timeout"] = "on", "20s"
		if t.reader, err = pgconnect.Pgx(ctx, config); err != nil {
			return table, err
		}
	}
	rows, _ := t.reader.Query(ctx, sql, pgx.QueryResultFormats{pgx.TextFormatCode})
	defer rows.Close()
	for _, field := range rows.FieldDescriptions() {
		column := models.Column{Name: field.Name}
		if known, ok := t.reader.TypeMap().TypeForOID(field.DataTypeOID); ok {
			column.Type = known.Name
		}
		table.Columns = append(table.Columns, column)
	}
	err = collect(rows, 0, &table.Rows)
	return table, err
}
