// Package trace indexes a history: what each step does, which transaction it
// belongs to, and what each actor did. The story and the diagnosis both read it.
package trace

import (
	"slices"

	"github.com/redeliver/redeliver/models"
)

// A Trace is a history with its parts linked.
type Trace struct {
	Plan  models.Plan
	Steps []*Step
	Txs   []*Tx
	// Actors are in the order in which they first appear.
	Actors []*Actor
}

// A Tx is a transaction. An autocommit statement, a call and a Redis command are each one.
type Tx struct {
	Steps []*Step
	// End is where it committed or was undone.
	End int
	// Committed is set if it made writes last, and Undone if it was rolled back or cut off.
	Committed, Undone bool
}

// New indexes h, which may be nil.
func New(h *models.History) *Trace {
	if h == nil {
		return &Trace{}
	}
	b := builder{
		Trace:  &Trace{Plan: h.Plan},
		actors: map[models.Actor]*Actor{}, latest: map[string]*Actor{}, open: map[int]*Tx{}, ops: map[string]Op{},
		owed: map[string]int{}, unsettled: map[models.Actor][]string{}, lost: map[models.Actor]bool{},
	}
	for _, a := range h.Attempts {
		if b.lost[a.Actor] = a.Lost; a.Lost || !a.Answer.Outcome.Final() {
			b.unsettled[a.Actor] = append(b.unsettled[a.Actor], a.Event)
		}
	}
	for i, s := range h.Steps {
		b.add(&Step{Step: s, Index: i, Done: i})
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

	lost      map[models.Actor]bool
	unsettled map[models.Actor][]string // the events for which a delivery gave no final answer
	owed      map[string]int            // by event, the redeliveries that are due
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
		b.cutOthers(s)
	case s.By == nil:
	case s.Kind == models.Sent:
		b.addSent(s)
	case s.Kind == models.Answered:
		s.By.Answer = s
		for _, id := range b.unsettled[s.Actor] {
			b.owed[id]++
		}
	case s.Kind == models.Woke:
		for _, waiting := range slices.Backward(s.By.Steps) {
			if waiting.Tx != nil && (s.Conn == 0 || s.Conn == waiting.Conn) {
				waiting.Done, s.Resumes = s.Index, waiting
				break
			}
		}
	}
	if s.By != nil {
		if n := len(s.By.Steps); n > 0 {
			s.Before, s.By.Steps[n-1].After = s.By.Steps[n-1], s
		}
		s.By.Steps = append(s.By.Steps, s)
	}
}

func (b builder) actor(name models.Actor) *Actor {
	if b.actors[name] == nil {
		b.actors[name] = &Actor{Name: name, Lost: b.lost[name]}
		b.Actors = append(b.Actors, b.actors[name])
	}
	return b.actors[name]
}

func (b builder) addSent(s *Step) {
	a := s.By
	a.Events = s.Args
	for _, id := range slices.Backward(s.Args) {
		if earlier := b.latest[id]; earlier != nil && earlier != a {
			a.Earlier, a.Duplicate = earlier, b.owed[id] == 0
			b.owed[id] = max(b.owed[id]-1, 0)
		}
		b.latest[id] = a
	}
}

// cutOthers ends the transactions that s's instance has open on other connections than s's.
func (b builder) cutOthers(s *Step) {
	for conn, tx := range b.open {
		if tx.Steps[0].Instance == s.Instance && conn != s.Conn {
			tx.End = s.Index
			delete(b.open, conn)
		}
	}
}

func (b builder) addGated(s *Step) {
	if s.Struck(models.CutIdle) {
		b.cutOthers(s)
	}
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
	for conn, tx := range b.open {
		s.Elsewhere = s.Elsewhere || conn != s.Conn && len(s.Tx.Steps) == 0 && tx.Steps[0].By == s.By && len(s.By.Events) > 0
	}
	s.Tx.Steps = append(s.Tx.Steps, s)
	s.Tx.Committed = s.Tx.Committed || s.Committed
	// Until a clean end is seen, it counts as cut off.
	s.Tx.Undone = !s.Committed && (s.Open || s.Failed() || s.Result == "ROLLBACK")
	if delete(b.open, s.Conn); s.Open && !s.Struck(models.CutBefore, models.CutAfter, models.Crash) {
		b.open[s.Conn] = s.Tx
	}
}
