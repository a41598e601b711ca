// Package properties judges histories, with one checker for each property. It
// does no I/O: whoever calls it supplies the reference runs.
package properties

import (
	"errors"
	"slices"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties/shape"
)

// ErrUndecided means that a history allows more orders than are tried, and none of those tried explains it.
var ErrUndecided = errors.New("the events overlapped in too many ways to compare")

// An Oracle knows what a consumer's histories should look like.
type Oracle struct {
	Rules  models.Rules
	Shapes *shape.Shapes
	// Reference returns the history of an undisturbed plan.
	Reference func(models.Plan) (*models.History, error)
	// Estimate, if set, is a cheaper Reference for what no verdict rests on: naming a violation's kind.
	Estimate func(models.Plan) (*models.History, error)
	// Expect is the user's model, or nil.
	Expect func([]models.Event) ([][]any, error)
}

// Judge returns what a history violates. whole says that its events are a
// stream that the user gave. Any other list may be one that the consumer was
// never meant to take, and counts only if it is Usable.
func (o Oracle) Judge(h *models.History, whole bool) ([]models.Violation, error) {
	found, err := o.check(h)
	if len(found) == 0 || err != nil {
		return nil, err
	}
	if !whole {
		broken, usable, err := o.Usable(h.Plan.Events)
		if !usable {
			return nil, err
		}
		found = slices.DeleteFunc(found, func(v models.Violation) bool {
			return v.Property == models.Invariants && slices.Contains(broken, v.Kind)
		})
	}
	for i := range found {
		measure(&found[i], h)
	}
	return found, nil
}

// Usable reports whether the clean run of a list of events violates nothing but
// invariants, which may be about a whole stream. It names those.
func (o Oracle) Usable(events []models.Event) (broken []string, usable bool, err error) {
	clean, err := o.Reference(models.Clean(events))
	if err != nil {
		return nil, false, err
	}
	flaws, err := o.check(clean)
	for _, v := range flaws {
		if v.Property != models.Invariants {
			return nil, false, err
		}
		broken = append(broken, v.Kind)
	}
	return broken, err == nil, err
}

func (o Oracle) check(h *models.History) ([]models.Violation, error) {
	// Work that never finished says nothing about the other properties.
	if stuck := completes(h); stuck != nil {
		return stuck, nil
	}
	found, err := o.exactlyOnce(h)
	if len(found) == 0 && err == nil {
		found = o.mustApply(h)
	}
	if len(found) == 0 && err == nil {
		found, err = o.converges(h)
	}
	// These need no order.
	if others := slices.Concat(o.sameResponse(h), invariants(h)); len(others) > 0 && (err == nil || errors.Is(err, ErrUndecided)) {
		return append(found, others...), nil
	}
	return found, err
}

// measure fills in the size of a violation's story.
func measure(v *models.Violation, h *models.History) {
	v.History, v.Events = h, len(h.Plan.Events)
	v.Faults = slices.DeleteFunc(h.Plan.Kinds(), func(k models.FaultKind) bool { return k == models.Race })
	deliveries := map[models.Actor]bool{}
	for _, a := range h.Attempts {
		if a.Event != "" {
			deliveries[a.Actor] = true
		}
	}
	v.Deliveries = len(deliveries)
}
