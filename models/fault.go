package models

// A FaultKind names one thing that can go wrong.
type FaultKind string

// The fault kinds. Duplicate, Reorder and Delay are written in a plan's
// deliveries and Race in its holds; the others are Faults at a Point.
const (
	Duplicate FaultKind = "duplicate"
	Reorder   FaultKind = "reorder"
	// Race labels an overlap of different actors. It is a schedule and not a
	// fault, so it appears in coverage and never in a violation's faults.
	Race      FaultKind = "race"
	CutBefore FaultKind = "cut-before"
	CutAfter  FaultKind = "cut-after"
	CutIdle   FaultKind = "cut-idle"
	Crash     FaultKind = "crash"
	LostAck   FaultKind = "lost-ack"
	SQLError  FaultKind = "sql-error"
	Stall     FaultKind = "stall"
	Delay     FaultKind = "delay"
	Network   FaultKind = "network"
)

// FaultKinds lists every kind, in the order that reports use.
func FaultKinds() []FaultKind {
	return []FaultKind{Duplicate, Reorder, Race, CutBefore, CutAfter, CutIdle, Crash, LostAck, SQLError, Stall, Delay, Network}
}

// The values of Fault.How.
const (
	// A cut ends in FIN or in RST. An outbound call can also be refused with a 503.
	Close  = "close"
	Reset  = "reset"
	Refuse = "refuse"

	// An sql-error is one of these SQLSTATEs.
	SerializationFailure = "40001"
	DeadlockDetected     = "40P01"
	QueryCanceled        = "57014"

	// A network fault is one of these Toxiproxy toxics, on the step's reply.
	Latency   = "latency"
	Slicer    = "slicer"
	Bandwidth = "bandwidth"
	Timeout   = "timeout"
	LimitData = "limit_data"
)

// A Fault is what is done at a point.
//
//   - cut-before and sql-error keep the step from running.
//   - cut-after and crash let it run and withhold its reply.
//   - cut-idle cuts the instance's other connections that hold a transaction or
//     a lock, just before the step.
//   - stall holds the step until nothing else can run; meanwhile time passes and
//     the stalled delivery is sent again.
//   - lost-ack and crash at AtAck drop the answer; crash at AfterAck does not.
type Fault struct {
	Kind FaultKind `json:"kind"`
	At   Point     `json:"at"`
	How  string    `json:"how,omitempty"`
}
