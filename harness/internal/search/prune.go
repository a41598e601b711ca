package search

import (
	"github.com/redeliver/redeliver/models"
)

// redundant reports whether a fault ends as another does, so that depth 2 can do without it.
func (s *search) redundant(f models.Fault, step *models.Step) bool {
	switch {
	case s.Unpruned:
		return false
	case f.Kind == models.CutAfter:
		// As with a cut before it, the consumer gets no reply and the server rolls the step back.
		return step.Kind == models.SQL && step.Open && !step.Committed && step.BlockedBy == ""
	}
	// With no background work, a crash at the ack leaves what a crash after the last commit does.
	return f.Kind == models.Crash && f.At.Step == models.AtAck && !s.lab.Habits.Background()
}

// tooLate reports whether a move is a crash after the last ack, when no work is left to lose.
func (s *search) tooLate(n *node, m move) bool {
	return !s.Unpruned && m.fault.At.Step == models.AfterAck && m.step == n.steps[len(n.steps)-1] && !s.lab.Habits.Background()
}
