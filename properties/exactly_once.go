package properties

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/redeliver/redeliver/internal/sqltext"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties/shape"
)

const (
	// maxOrders bounds the references that one history is compared with. Long ones get fewer.
	maxOrders = 1000
	// maxOperations is the longest history whose orders are enumerated.
	maxOperations = 200
)

// A comparison holds one history against references.
type comparison struct {
	Oracle
	history *models.History
	actual  models.State
}

// exactlyOnce: the state equals that after applying each event once, in some
// order that agrees with what happened. Differences in outbound calls are effect-once's.
func (o Oracle) exactlyOnce(h *models.History) ([]models.Violation, error) {
	ops := operations(h)
	if len(ops) == 0 {
		return nil, nil
	}
	c := o.comparison(h)
	var (
		closest  []operation
		expected models.State
		fewest   = -1
		tried    int
	)
	for _, turns := range []bool{false, true} {
		if turns && (!o.Rules.NonAtomic || o.Expect != nil) {
			break
		}
		for subset := range withoutDeadLetters(ops, h.DeadLetters) {
			for order := range orders(subset, turns) {
				if tried++; tried > maxOrders || c.Expect == nil && tried*len(order) > maxOrders*10 {
					return c.undecided(closest, expected)
				}
				state, ok, err := c.reference(order)
				if err != nil {
					return nil, err
				}
				if !ok {
					continue
				}
				differing := len(shape.Differing(c.Shapes.Views(state, c.actual)))
				if differing == 0 {
					return nil, nil
				}
				if fewest < 0 || differing < fewest && !turns {
					closest, expected, fewest = slices.Clone(order), state, differing
				}
			}
		}
	}
	switch {
	case fewest < 0:
		return nil, nil // no order completes, so these events cannot be applied at all
	case len(ops) > maxOperations:
		return c.undecided(closest, expected)
	}
	return c.explain(closest, expected)
}

func (o Oracle) comparison(h *models.History) comparison {
	c := comparison{Oracle: o, history: h, actual: h.State}
	if len(h.DeadLetters) > 0 {
		// No reference has dead letters, so the tables that hold them cannot agree.
		for _, table := range h.State.Tables {
			if sqltext.Mentions(sqltext.Fingerprint(o.Rules.DeadLetters), table.Name) {
				c.Shapes = c.Shapes.Ignoring(table.Name)
			}
		}
	}
	if o.Expect != nil {
		c.actual.Tables = append(effects(h.State), observed(*h.Observed))
	}
	return c
}

// reference returns the state that an order should leave, if it completes.
func (c comparison) reference(order []operation) (state models.State, ok bool, err error) {
	happens := slices.ContainsFunc(order, func(op operation) bool { return op.Delay == 0 })
	if happens && (c.Expect == nil || len(c.Rules.Effects) > 0) {
		h, err := c.Reference(referencePlan(c.history.Plan.Events, order))
		if err != nil || !Completed(h) {
			return state, false, err
		}
		state = h.State
	}
	if c.Expect != nil {
		predicted, err := c.predict(order)
		if err != nil {
			return state, false, err
		}
		state.Tables = append(effects(state), predicted)
	}
	return state, true, nil
}

// undecided settles a history with too many orders. If orders drawn at random
// all end alike, the events commute, and the orders left untried do not matter.
func (c comparison) undecided(order []operation, expected models.State) ([]models.Violation, error) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 8 {
		state, ok, err := c.reference(shuffled(order, random))
		if err != nil {
			return nil, err
		}
		if !ok || c.Rules.NonAtomic || len(c.history.DeadLetters) > 0 || !c.Shapes.Same(expected, state) {
			return nil, ErrUndecided
		}
	}
	return c.explain(order, expected)
}

// withoutDeadLetters yields ops without each subset of the dead letters, the largest first.
func withoutDeadLetters(ops []operation, dead []string) func(func([]operation) bool) {
	return func(yield func([]operation) bool) {
		for kept := range 1 << min(len(dead), 16) {
			if !yield(slices.DeleteFunc(slices.Clone(ops), func(op operation) bool {
				i := slices.Index(dead, op.event())
				return i >= 0 && kept>>i&1 == 0
			})) {
				return
			}
		}
	}
}

func effects(state models.State) []models.Table {
	return slices.DeleteFunc(slices.Clone(state.Tables), func(t models.Table) bool { return t.Effect == nil })
}

// mustApply: an event that is acked for the first time changes something.
func (o Oracle) mustApply(h *models.History) []models.Violation {
	if idle := IdleEvents(h); o.Rules.MustApply && len(idle) > 0 {
		return []models.Violation{{
			Property: models.ExactlyOnce, Kind: models.Lost, Event: idle[0],
			Message: fmt.Sprintf("%s was acked and changed nothing", idle[0]),
		}}
	}
	return nil
}

// IdleEvents returns the acked events of which no delivery changed anything.
func IdleEvents(h *models.History) (ids []string) {
	applied := map[string]bool{}
	for _, a := range h.Attempts {
		applied[a.Event] = applied[a.Event] || !a.Idle || a.Answer.Outcome == models.Reject
	}
	for _, a := range h.Attempts {
		if !applied[a.Event] && a.Answer.Outcome == models.Ack && !slices.Contains(h.DeadLetters, a.Event) {
			ids, applied[a.Event] = append(ids, a.Event), true
		}
	}
	return ids
}

// converges: every order of the events ends as the order in which they were produced.
func (o Oracle) converges(h *models.History) ([]models.Violation, error) {
	if !o.Rules.Converges || len(h.Attempts) == 0 || len(h.DeadLetters) > 0 ||
		slices.ContainsFunc(h.Attempts, func(a models.Attempt) bool { return a.Event == "" }) {
		return nil, nil
	}
	var order []operation
	for _, e := range h.Plan.Events {
		order = append(order, operation{Delivery: models.Deliver(e.ID)})
	}
	c := o.comparison(h)
	expected, ok, err := c.reference(order)
	if !ok || c.Shapes.Same(expected, c.actual) {
		return nil, err
	}
	e, a := c.Shapes.Views(expected, c.actual)
	tables := shape.Differing(e, a)
	return []models.Violation{{
		Property: models.Converges, Kind: models.Diverged,
		Message: "the outcome depends on the order of the events: " + summary(tables, e, a),
		Diffs:   diffs(tables, e, a),
	}}, nil
}
