package models

import "time"

// Format is the version of report.json and of replay files.
const Format = 1

// A Verdict is the answer of a run. The zero value is not a pass.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
)

// A Property is a guarantee that a history can violate.
type Property string

// The properties.
const (
	ExactlyOnce  Property = "exactly-once"
	Completes    Property = "completes"
	SameResponse Property = "same-response"
	EffectOnce   Property = "effect-once"
	Converges    Property = "converges"
	Invariants   Property = "invariant"
)

// The kinds of an exactly-once or effect-once violation.
const (
	Duplicated = "duplicated"
	Lost       = "lost"
	Partial    = "partial"
	Diverged   = "diverged"
)

// The kinds of a completes violation.
const (
	Stuck     = "stuck"
	Undrained = "undrained"
)

// The kinds of a same-response violation.
const (
	Changed = "changed"
	Breach  = "breach"
)

// A Result is the outcome of a run, and the content of report.json.
type Result struct {
	Format  int     `json:"format"`
	Name    string  `json:"name,omitempty"`
	Verdict Verdict `json:"verdict"`
	// Cause says why the verdict is inconclusive and what to do about it.
	Cause  string `json:"cause,omitempty"`
	Seed   uint64 `json:"seed"`
	Trials int    `json:"trials"`
	Acks   int    `json:"acks"`
	// Seconds leaves out starting Postgres.
	Seconds float64 `json:"seconds"`
	// Depth is the deepest one finished.
	Depth int `json:"depth"`
	// Samples counts the trials drawn at random.
	Samples int `json:"samples"`
	// Postgres says which server was used, without credentials.
	Postgres   string      `json:"postgres,omitempty"`
	Violations []Violation `json:"violations"`
	Coverage   []Coverage  `json:"coverage,omitempty"`
	// Masked lists the generated values that were compared by shape.
	Masked []string `json:"masked,omitempty"`
	// NotObserved lists what the verdict does not cover.
	NotObserved []string `json:"not_observed,omitempty"`
	// Notes are findings that are no violations, such as acked events that changed nothing.
	Notes []string `json:"notes,omitempty"`
	// Soak is set in the result of a soak.
	Soak *Soak `json:"soak,omitempty"`
}

// A Violation is one way in which the consumer broke a property.
type Violation struct {
	Property Property `json:"property"`
	// Kind refines the property. For an invariant it is the invariant's name.
	Kind string `json:"kind"`
	// Message says in one sentence what is wrong with the outcome.
	Message string `json:"message"`
	// Event is the event that the violation is about, where that is known.
	Event string `json:"event,omitempty"`
	// Events, Deliveries and Faults give the size of the history's story.
	Events     int         `json:"events"`
	Deliveries int         `json:"deliveries"`
	Faults     []FaultKind `json:"faults"`
	// Replay is the replay file, relative to the report.
	Replay string `json:"replay,omitempty"`
	// Reproduced of Tries runs on fresh instances showed it again.
	Reproduced int    `json:"reproduced"`
	Tries      int    `json:"tries"`
	Diffs      []Diff `json:"diffs,omitempty"`
	// Ignore lists the entries that would leave the difference out, when it is
	// confined to what looks like bookkeeping. That does not make it harmless.
	Ignore  []string `json:"ignore,omitempty"`
	History *History `json:"history,omitempty"`
}

// A Diff shows the rows of one table that differ. Expected[i] stands beside
// Actual[i]; either is nil when the row has no counterpart. Cells are for
// reading: NULL is spelt out and generated values are <masked>.
type Diff struct {
	Table    string     `json:"table"`
	Columns  []string   `json:"columns"`
	Expected [][]string `json:"expected"`
	Actual   [][]string `json:"actual"`
	// More counts the differing rows that are not shown.
	More int `json:"more,omitempty"`
}

// Coverage counts the trials that tried one kind of disturbance at one step.
type Coverage struct {
	// Step is a fingerprint, AtAck or AfterAck; it is empty for what is done to whole deliveries.
	Step   string    `json:"step"`
	Fault  FaultKind `json:"fault"`
	Trials int       `json:"trials"`
	Failed int       `json:"failed"`
}

// A Replay is the content of a replay file.
type Replay struct {
	Format   int      `json:"format"`
	Property Property `json:"property"`
	Kind     string   `json:"kind"`
	// Config is the redeliver.yaml that it was found with, relative to the file.
	Config string `json:"config,omitempty"`
	Plan   Plan   `json:"plan"`
}

// Progress is a run's state so far.
type Progress struct {
	// Phase is learn, depth 1, depth 2, sample, shrink or confirm.
	Phase string
	// Done of Total plans of the phase have run. Total is 0 when it is not known.
	Done, Total  int
	Trials, Acks int
	// Violations counts those that have been reproduced.
	Violations      int
	Elapsed, Budget time.Duration
}
