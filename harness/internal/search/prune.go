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

const ranks = 5

// rank orders depth 2 by promise. First come faults on a delivery whose duplicate
// has been acked in its name, then steps that exist only on retry and clean-up
// paths. Variants of what has been tried, such as a reset for a close, come last.
func (s *search) rank(n *node, m move) int {
	switch {
	case m.fault != nil && !plainest(*m.fault) || m.split:
		return 4
	case !n.typical:
		return 3
	case n.trusting && m.fault != nil && m.step.Held:
		return 0
	case m.step != nil && m.step.Gated() && (!s.usual[m.step.Fingerprint] || m.step.Beside):
		return 1
	}
	return 2
}
