// Package faults is what can go wrong and how it is done. Its sub-packages are
// the gates that stand between an instance and Postgres, Redis and outside
// services; each asks a Scheduler about every step and does as it is told.
package faults

import "github.com/redeliver/redeliver/models"

// A Scheduler decides when each step runs and what befalls it. A gate calls
// Before and then, whatever the order was, After, both with the same request.
type Scheduler interface {
	// Before blocks until the step may run. The gate has filled in the step's
	// Kind, Text, Args, Fingerprint and InTx.
	Before(*Request) Order
	// After blocks until the reply may go to the consumer. The gate has filled in
	// the step's Result, Rows, Code, Error, Wrote, Committed and Open. A cut that
	// Before ordered is made once After has returned.
	After(*Request) Order
}

// A Request is one step at a gate.
type Request struct {
	Step models.Step
	// Session is the step's Postgres connection, or nil.
	Session Session
	// Prepare marks a round trip that only prepares the step's statement.
	Prepare bool
	// Halfway marks an After that comes before an implicit commit. Another follows.
	Halfway bool
	// Note is the scheduler's own.
	Note any
}

// An Order tells a gate what to do. The zero value lets the step through.
type Order struct {
	// Fault is cut-before or sql-error from Before, and cut-after or network from
	// After. A dead instance's steps get cuts.
	Fault models.FaultKind
	How   string
	// Inside, from Before, asks for a Halfway call.
	Inside bool
}

// A Session is a consumer's connection to Postgres.
type Session interface {
	// PID is the backend's process id.
	PID() uint32
	// Beside reports whether another connection of the same instance holds a
	// transaction or a session lock.
	Beside() bool
	// CutBeside cuts those of them that are idle, waits until their locks are
	// free, and reports whether there were any.
	CutBeside(how string) bool
	// Deadlock fails the statement that it is waiting in with 40P01.
	Deadlock()
}
