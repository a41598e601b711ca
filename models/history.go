package models

import "time"

// A History is the record of one trial. Judging it needs no database.
type History struct {
	Plan Plan `json:"plan"`
	// Steps is the timeline, in the order in which things began. A poller's idle
	// rounds and a driver's set-up queries are left out.
	Steps    []Step    `json:"steps"`
	Attempts []Attempt `json:"attempts"`
	// Missed lists the points of the plan's faults and holds that were never reached.
	Missed []Point `json:"missed,omitempty"`
	// Undrained is set when background work was still pending at the end.
	Undrained bool `json:"undrained,omitempty"`
	// State is how the tables and the outbound calls ended.
	State State `json:"-"`
	// Observed holds the rows of the model's query.
	Observed *Table `json:"-"`
	// Broken holds the rows of each invariant that returned any, under its name.
	Broken      []Table  `json:"-"`
	DeadLetters []string `json:"dead_letters,omitempty"`
}

// A StepKind says what an entry of the timeline is.
type StepKind string

// The first three kinds are steps that a gate held. The others mark what happened between them.
const (
	SQL   StepKind = "sql"
	Call  StepKind = "call"  // Text is "name METHOD /path"; Args hold the body and the dedupe key
	Redis StepKind = "redis" // Text is the command's name; Args are its arguments

	Sent     StepKind = "sent"     // a delivery began; Args are its event ids
	Answered StepKind = "answered" // Text is the outcome, Error its detail, Result the response
	Woke     StepKind = "woke"     // the actor's blocked or half-run step ended
	Died     StepKind = "died"     // the instance was killed or exited; Text says which
	Waited   StepKind = "waited"   // time passed; Text is the duration
)

// A Step is one entry of the timeline.
type Step struct {
	Kind     StepKind `json:"kind"`
	Actor    Actor    `json:"actor,omitempty"`
	Instance int      `json:"instance,omitempty"`
	// Conn numbers the connections of a trial from 1.
	Conn int `json:"conn,omitempty"`
	// At is the time since the trial began.
	At time.Duration `json:"at_ns"`

	Text string   `json:"text,omitempty"`
	Args []string `json:"args,omitempty"`
	// Fingerprint is Text without its values. With Actor and Nth it is the step's Point.
	Fingerprint string `json:"fingerprint,omitempty"`
	Nth         int    `json:"nth,omitempty"`

	// Result is Postgres's command tag, a Redis reply or an HTTP status. It is what
	// the server said, even where a fault kept it from the consumer.
	Result string `json:"result,omitempty"`
	// Rows counts the rows returned or affected.
	Rows int `json:"rows,omitempty"`
	// Code and Error are the SQLSTATE and the message of a failure.
	Code  string `json:"code,omitempty"`
	Error string `json:"error,omitempty"`
	// Wrote is set when the step changed something, committed or not.
	Wrote bool `json:"wrote,omitempty"`
	// Committed is set when the step made writes last: a COMMIT after writes, an
	// autocommit write, an outbound call that took effect, a Redis write.
	Committed bool `json:"committed,omitempty"`
	// InTx and Open say whether the connection was in a transaction before and after the step.
	InTx bool `json:"in_tx,omitempty"`
	Open bool `json:"open,omitempty"`
	// Beside is set when another connection of the instance held a transaction or a lock.
	Beside bool `json:"beside,omitempty"`

	// Held is set when the plan parked the step while others went on.
	Held bool `json:"held,omitempty"`
	// BlockedBy is the actor whose lock the step waited for.
	BlockedBy Actor `json:"blocked_by,omitempty"`
	// Faults are those that struck here.
	Faults []Fault `json:"faults,omitempty"`
	// Log is what the instance printed between its previous entry and this one.
	Log string `json:"log,omitempty"`
}

// Point returns the step's address.
func (s Step) Point() Point { return Point{Actor: s.Actor, Step: s.Fingerprint, Nth: s.Nth} }

// Gated reports whether a gate held the step, as opposed to a mark between steps.
func (s Step) Gated() bool { return s.Kind == SQL || s.Kind == Call || s.Kind == Redis }

// An Attempt is what became of one message, one run of a chore, or one delay.
type Attempt struct {
	Actor Actor `json:"actor,omitempty"`
	// Exactly one of Event, Chore and Delay is set.
	Event string        `json:"event,omitempty"`
	Chore string        `json:"chore,omitempty"`
	Delay time.Duration `json:"delay_ns,omitempty"`

	Answer Answer `json:"answer"`
	// Lost is set when the answer was given and never reached the broker.
	Lost bool `json:"lost,omitempty"`
	// Abandoned is set when it failed and the queue gave up on sending it again.
	Abandoned bool `json:"abandoned,omitempty"`
	// Covered is set when it got no answer of its own, and a later ack counted for it.
	Covered bool `json:"covered,omitempty"`
	// Start and End are positions in the timeline. End is where the attempt had
	// been answered and all work that it left behind had drained.
	Start int `json:"start"`
	End   int `json:"end"`
	// Idle is set when the attempt was watched and changed no compared table.
	Idle bool `json:"idle,omitempty"`
}

// Acks counts the messages that were acked.
func (h *History) Acks() (n int) {
	for _, a := range h.Attempts {
		if a.Answer.Outcome == Ack && a.Event != "" && !a.Lost {
			n++
		}
	}
	return n
}
