// Package scripted is a faults.Scheduler for the gates' tests.
package scripted

import (
	"sync"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/models"
)

// A Scheduler lets steps through and records them. The zero value is ready.
type Scheduler struct {
	// Hold, if set, is called by Before.
	Hold func()

	mu    sync.Mutex
	next  faults.Order
	steps []models.Step
}

// Next sets what befalls the next step.
func (s *Scheduler) Next(order faults.Order) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next = order
}

// Take returns the steps that have ended since it was last called.
func (s *Scheduler) Take() (steps []models.Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	steps, s.steps = s.steps, nil
	return steps
}

// Before orders a cut-before, if one is due.
func (s *Scheduler) Before(*faults.Request) (order faults.Order) {
	if s.Hold != nil {
		s.Hold()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next.Fault == models.CutBefore {
		order, s.next = s.next, order
	}
	return order
}

// After records the step and orders any other fault that is due.
func (s *Scheduler) After(r *faults.Request) (order faults.Order) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.steps = append(s.steps, r.Step)
	order, s.next = s.next, order
	return order
}
