package search

import (
	"slices"

	"github.com/redeliver/redeliver/internal/sqltext"
	"github.com/redeliver/redeliver/models"
)

// A rank orders depth 2 by promise. It leaves nothing out.
type rank int

const (
	// onTrusted: a fault on a delivery whose duplicate has been acked in its name.
	onTrusted rank = iota
	// onRarePath: a step that exists only on a retry or clean-up path, or beside another connection.
	onRarePath
	// withHandled: one of the two is a fault that the consumer deals with by itself.
	withHandled
	ordinary
	// alike: the first disturbance took the same course as another's, or only cost memory that is not known to matter.
	alike
	// variant: of a fault that has been tried, such as a reset for a close.
	variant
	ranks
)

func (s *search) rank(n *node, m move) rank {
	switch {
	case m.fault != nil && !plainest(*m.fault) && !s.handledApart(*m.fault) || m.split:
		return variant
	case !n.typical || m.fault != nil && s.onlyForgets(*m.fault) || slices.ContainsFunc(n.Plan.Faults, s.onlyForgets):
		return alike
	case n.trusting && m.fault != nil && m.step.Held:
		return onTrusted
	case m.step != nil && m.step.Gated() && (!s.usual[statementOf(m.step)] || m.step.Beside):
		return onRarePath
	case m.fault != nil && s.handled[anywhere(*m.fault)] || len(n.Plan.Faults) > 0 && s.handled[anywhere(n.Plan.Faults[0])]:
		return withHandled
	}
	return ordinary
}

// A statement is another one when it falls out of its transaction, as it can on a shared connection.
type statement struct {
	fingerprint string
	inTx        bool
}

func statementOf(step *models.Step) statement { return statement{step.Fingerprint, step.InTx} }

// onlyForgets reports whether a fault is a crash between deliveries of a consumer
// that has shown neither memory nor background work. Each costs a start.
func (s *search) onlyForgets(f models.Fault) bool {
	return f.At.Step == models.AfterAck && !s.lab.Habits.Background() && !s.lab.Habits.Cold()
}

// anywhere returns a fault without its actor, so that it stands for the same one at that statement of any.
func anywhere(f models.Fault) models.Fault {
	f.At = models.Point{Step: f.At.Step}
	return f
}

// noteHandling records the faults after which a delivery did more than roll back and nack.
func (s *search) noteHandling(h *models.History) {
	struck := map[models.Actor]models.Fault{}
	for _, step := range h.Steps {
		goesOn := step.Gated() && !sqltext.IsRollback(step.Fingerprint) || step.Kind == models.Answered && step.Text == string(models.Ack)
		if f, ok := struck[step.Actor]; ok && goesOn {
			s.handled[anywhere(f)] = true
		}
		if len(step.Faults) > 0 && step.Gated() {
			struck[step.Actor] = step.Faults[0]
		}
	}
}

// handledApart reports whether the consumer deals with a fault, but not with the plainest of its kind.
func (s *search) handledApart(f models.Fault) bool {
	plain := anywhere(f)
	if plain.How = models.Close; f.Kind == models.SQLError {
		plain.How = models.SerializationFailure
	}
	return s.handled[anywhere(f)] && !s.handled[plain]
}
