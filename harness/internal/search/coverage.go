package search

import (
	"slices"

	"github.com/redeliver/redeliver/models"
)

// Coverage counts what has been tried where. The zero value is ready to use.
type Coverage struct {
	// Cells are in the order in which they were first tried.
	Cells []models.Coverage
	index map[models.Coverage]int
}

// Add counts the disturbances that took effect in a trial.
func (c *Coverage) Add(h *models.History, failed bool) {
	var tried []models.Coverage
	add := func(step string, kind models.FaultKind) {
		if cell := (models.Coverage{Step: step, Fault: kind}); !slices.Contains(tried, cell) {
			tried = append(tried, cell)
		}
	}
	for _, kind := range h.Plan.Kinds() {
		// Which of two racing events is sent first is part of the race.
		if kind == models.Duplicate || kind == models.Delay || kind == models.Reorder && len(h.Plan.Holds) == 0 || kind == models.Race && h.Plan.Free > 0 {
			add("", kind)
		}
	}
	for _, s := range h.Steps {
		for _, f := range s.Faults {
			if s.Gated() {
				f.At.Step = s.Fingerprint
			}
			add(f.At.Step, f.Kind)
		}
		if s.Held && !slices.ContainsFunc(s.Faults, func(f models.Fault) bool { return f.Kind == models.Stall }) {
			add(s.Fingerprint, models.Race)
		}
	}
	if c.index == nil {
		c.index = map[models.Coverage]int{}
	}
	for _, cell := range tried {
		i, ok := c.index[cell]
		if !ok {
			i, c.index[cell], c.Cells = len(c.Cells), len(c.Cells), append(c.Cells, cell)
		}
		if c.Cells[i].Trials++; failed {
			c.Cells[i].Failed++
		}
	}
}
