// Package trace indexes a history: what each step does, which transaction it
// belongs to, and what each actor did. The story and the diagnosis both read it.
package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/words"
)

// A Trace is a history with its parts linked.
type Trace struct {
	Plan  models.Plan
	Steps []*Step
	Txs   []*Tx
	// Actors are in the order in which they first appear.
	Actors []*Actor
}

// A Step is an entry of the timeline.
type Step struct {
	models.Step
	Op
	// Index is the step's position. Done is where it ended: at its Woke mark, if it has one.
	Index, Done int
	// By is nil for a mark that belongs to no actor, and Tx for any mark.
	By *Actor
	Tx *Tx
	// Resumes is the step that a Woke mark ends.
	Resumes *Step
}

// A Tx is a transaction. An autocommit statement, a call and a Redis command are each one.
type Tx struct {
	Steps []*Step
	// End is where it committed or was undone.
	End int
	// Committed is set if it made writes last, and Undone if it was rolled back or cut off.
	Committed, Undone bool
}

// An Actor is a delivery, a worker or a chore.
type Actor struct {
	Name  models.Actor
	Steps []*Step
	// Events are the ids that a delivery carried.
	Events []string
	// Answer is a delivery's Answered mark, or nil. Lost is set if the broker never got it.
	Answer *Step
	Lost   bool
	// Earlier is the previous delivery of the same event, or nil.
	Earlier *Actor
}

// New indexes h, which may be nil.
func New(h *models.History) *Trace {
	if h == nil {
		return &Trace{}
	}
	b := builder{
		Trace:  &Trace{Plan: h.Plan},
		actors: map[models.Actor]*Actor{}, latest: map[string]*Actor{}, open: map[int]*Tx{}, ops: map[string]Op{},
	}
	for i, s := range h.Steps {
		b.add(&Step{Step: s, Index: i, Done: i})
	}
	for _, a := range h.Attempts {
		if actor := b.actors[a.Actor]; actor != nil {
			actor.Lost = actor.Lost || a.Lost
		}
	}
	for _, tx := range b.Txs {
		tx.End = max(tx.End, tx.Steps[len(tx.Steps)-1].Done)
	}
	return b.Trace
}

type builder struct {
	*Trace
	actors map[models.Actor]*Actor
	latest map[string]*Actor // by event
	open   map[int]*Tx       // by connection
	ops    map[string]Op     // by fingerprint
}

func (b builder) add(s *Step) {
	b.Steps = append(b.Steps, s)
	if s.Actor != "" {
		s.By = b.actor(s.Actor)
	}
	switch {
	case s.Gated() && s.By != nil:
		b.addGated(s)
	case s.Kind == models.Died:
		for conn, tx := range b.open {
			if tx.Steps[0].Instance == s.Instance {
				tx.End, tx.Undone = s.Index, true
				delete(b.open, conn)
			}
		}
	case s.By == nil:
	case s.Kind == models.Sent:
		s.By.Events = s.Args
		for _, id := range slices.Backward(s.Args) {
			if earlier := b.latest[id]; earlier != nil && earlier != s.By {
				s.By.Earlier = earlier
			}
			b.latest[id] = s.By
		}
	case s.Kind == models.Answered:
		s.By.Answer = s
	case s.Kind == models.Woke:
		for _, waiting := range slices.Backward(s.By.Steps) {
			if waiting.Tx != nil {
				waiting.Done, s.Resumes = s.Index, waiting
				break
			}
		}
	}
	if s.By != nil {
		s.By.Steps = append(s.By.Steps, s)
	}
}

func (b builder) actor(name models.Actor) *Actor {
	if b.actors[name] == nil {
		b.actors[name] = &Actor{Name: name}
		b.Actors = append(b.Actors, b.actors[name])
	}
	return b.actors[name]
}

func (b builder) addGated(s *Step) {
	if s.Kind != models.SQL {
		s.Op = opOf(s.Step)
		s.Tx = &Tx{Steps: []*Step{s}, Committed: s.Committed}
		b.Txs = append(b.Txs, s.Tx)
		return
	}
	if _, ok := b.ops[s.Fingerprint]; !ok {
		b.ops[s.Fingerprint] = opOf(s.Step)
	}
	s.Op = b.ops[s.Fingerprint]
	if s.Tx = b.open[s.Conn]; s.Tx == nil || !s.InTx {
		s.Tx = &Tx{}
		b.Txs = append(b.Txs, s.Tx)
	}
	s.Tx.Steps = append(s.Tx.Steps, s)
	s.Tx.Committed = s.Tx.Committed || s.Committed
	// Until a clean end is seen, it counts as cut off.
	s.Tx.Undone = !s.Committed && (s.Open || s.Failed() || s.Result == "ROLLBACK")
	if delete(b.open, s.Conn); s.Open && !s.Struck(models.CutBefore, models.CutAfter, models.Crash) {
		b.open[s.Conn] = s.Tx
	}
}

// Struck reports whether a fault of one of the kinds struck at the step.
func (s *Step) Struck(kinds ...models.FaultKind) bool {
	return slices.ContainsFunc(s.Faults, func(f models.Fault) bool { return slices.Contains(kinds, f.Kind) })
}

// Failed reports whether a gated step ended in an error or never ran.
func (s *Step) Failed() bool {
	return s.Gated() && (s.Code != "" || s.Error != "" && s.Result == "" || s.Struck(models.CutBefore, models.SQLError))
}

// Unheard reports whether a fault kept the step's reply from the consumer.
func (s *Step) Unheard() bool {
	return s.Gated() && slices.ContainsFunc(s.Faults, func(f models.Fault) bool {
		return f.Kind == models.CutAfter || f.Kind == models.Crash || f.How == models.Timeout || f.How == models.LimitData
	})
}

// Lasts reports whether the step changed something for good.
func (s *Step) Lasts() bool {
	return s.Tx != nil && s.Tx.Committed && !s.Failed() && s.Verb != Commit && (s.Wrote || s.Committed)
}

// Label names a gated step in a few words, such as "UPDATE accounts".
func (s *Step) Label() string {
	switch s.Verb {
	case Begin, Commit, Rollback:
		return string(s.Verb)
	case Select:
		return "SELECT FROM " + s.Object()
	case Insert:
		return "INSERT INTO " + s.Object()
	case Delete:
		return "DELETE FROM " + s.Object()
	case Update:
		return "UPDATE " + s.Object()
	case Call:
		return "the call to " + s.Object()
	case Redis:
		return "Redis " + words.Clip(words.Line(strings.ToUpper(s.Text)), 20)
	default:
		return words.Clip(words.Line(s.Text), 40)
	}
}

// String refers to the step by its position, counted from 1.
func (s *Step) String() string {
	if s.Gated() {
		return fmt.Sprintf("%s (step %d)", s.Label(), s.Index+1)
	}
	return fmt.Sprintf("step %d", s.Index+1)
}

// Object is the step's table or service, fit to show.
func (s *Step) Object() string { return words.Clip(words.Line(s.Table), 63) }

// String is the actor's name, fit to show.
func (a *Actor) String() string { return Name(a.Name) }

// Name makes an actor's name fit to show. A long id loses its middle, as ids often differ only at the end.
func Name[T ~string](name T) string {
	runes := []rune(words.Line(string(name)))
	if len(runes) > 44 {
		return string(runes[:16]) + "…" + string(runes[len(runes)-16:])
	}
	return string(runes)
}

// Outcome is how a delivery was answered, or "".
func (a *Actor) Outcome() models.Outcome {
	if a.Answer == nil {
		return ""
	}
	return models.Outcome(a.Answer.Text)
}

// First is the position of the actor's first entry.
func (a *Actor) First() int { return a.Steps[0].Index }

// Last is the position of its last entry.
func (a *Actor) Last() int { return a.Steps[len(a.Steps)-1].Index }

// Overlaps reports whether a began before b had ended, and b before a had.
func (a *Actor) Overlaps(b *Actor) bool { return a.First() < b.Last() && b.First() < a.Last() }
