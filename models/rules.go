package models

import (
	"context"
	"encoding/json"
	"time"
)

// Rules say how events reach a consumer and what it promises. The zero value
// is an unordered queue whose events must each take effect once, atomically.
type Rules struct {
	// PerKey sends a key's next event only once the last is acked. Duplicates still come late.
	PerKey bool
	// MaxAttempts is how often an event is sent after the faults have stopped. The default is 10.
	MaxAttempts int
	// MaxDelay is how late a duplicate can come. Unset, plans hold no delays.
	MaxDelay time.Duration
	// Batch is the most messages in one delivery. The default is 1.
	Batch int
	// Timeout is the silence after which a delivery counts as unacked. The default is 5s.
	Timeout time.Duration
	// StartTimeout is how long an instance may take to start. The default is 60s.
	StartTimeout time.Duration
	// Watch is how long an idle instance is watched for background work before
	// any verdict is given. The search runs meanwhile. The default is 1.2s.
	Watch time.Duration

	// NonAtomic says that an event is a workflow of several transactions, between
	// which other events may take effect.
	NonAtomic bool
	// MustApply makes an acked event that changed nothing a lost one.
	MustApply bool
	// Converges requires every order of the events to end alike.
	Converges bool
	// SameResponse requires a repeat to get the first answer, apart from the
	// dotted paths in ResponseIgnore.
	SameResponse   bool
	ResponseIgnore []string
	// Ignore leaves tables, table.column or schema.* out of the comparison.
	Ignore     []string
	Invariants []Invariant
	// DeadLetters is a query for the ids of events that the consumer gave up on.
	// Each may have applied once or not at all.
	DeadLetters string
	// Settled is a query that is true once background work has drained.
	Settled string

	Effects []Effect
	Chores  []Chore
	// Redis gives each instance a scratch Redis in REDIS_URL, emptied between trials.
	Redis bool
}

// An Invariant must hold at the end of every trial. Set SQL or Check.
type Invariant struct {
	Name string
	// SQL returns the rows that break it.
	SQL string
	// Check returns an error if it is broken. It must only read, and only through query.
	Check func(ctx context.Context, query Query) error
}

// A Query runs SQL on the trial's database.
type Query func(sql string) ([]Row, error)

// An Effect is an outside HTTP service, played by a stub.
type Effect struct {
	Name string
	// Env is the variable that gets the stub's URL.
	Env string
	// DedupeHeader makes calls with one value of that header count once and get one reply.
	DedupeHeader string
	// AtLeastOnce lets a call be repeated, though never lost or invented.
	AtLeastOnce bool
	// Reply is the JSON to answer with; ${CALL} in it becomes the call's number.
	Reply json.RawMessage
}

// A Chore is SQL that runs beside the consumer: a retention sweep, a reaper, a one-off script.
type Chore struct {
	Name string
	SQL  string
}
