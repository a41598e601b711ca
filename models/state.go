package models

import "time"

// A State is what a trial changed, against the starting rows. Tables that it
// left alone are absent, so a state is as large as the work and not as the database.
type State struct {
	// Tables are sorted by name.
	Tables []Table
	// Clock is when the trial began.
	Clock time.Time
	// Aged names the columns, as table.column, whose values were moved back in time.
	Aged []string
}

// A Table holds changed rows. An updated row is in Removed as it was and in Rows as it is.
type Table struct {
	// Name has its schema in front unless that is public.
	Name    string
	Columns []Column
	Rows    []Row
	Removed []Row
	// Effect is set when the rows are the calls that an outbound stub accepted.
	Effect *Effect
}

// A Column describes one cell of each row.
type Column struct {
	Name string
	// Type is Postgres's name for it, such as int8 or jsonb.
	Type string
	// Key marks the columns of the primary key; Unique, a column that names a row by itself.
	Key, Unique bool
	// Sequence is the one, counted from 1, that the catalog says fills the column
	// or the column that it refers to. Otherwise it is 0.
	Sequence int
}

// A Row holds its cells as Postgres prints them.
type Row []string

// Null is the cell of an SQL NULL. Postgres text cannot hold this byte.
const Null = "\x00"

// A Sequence is a source of serial ids.
type Sequence struct {
	// Next is the first value that a trial draws.
	Next int64
	// Offset is added to Next in a shifted run. No two sequences share one, so a
	// value that moves by it came from this sequence.
	Offset int64
}
