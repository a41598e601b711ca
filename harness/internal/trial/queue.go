package trial

import (
	"slices"
	"time"

	"github.com/redeliver/redeliver/models"
)

// An entry is a delivery that is waiting its turn.
type entry struct {
	models.Delivery
	// refusals and silences count its failures since the queue's epoch last moved.
	refusals, silences, epoch int
	// waited is the refusal after which it last backed off.
	waited    int
	notBefore time.Time
	// urgent entries do not wait for background work.
	urgent bool
}

// A queue behaves like a broker's.
type queue struct {
	// front is a stack that goes before rest.
	front, rest []*entry
	// parked holds the entries that per-key ordering keeps back, under the event that they wait for.
	parked map[string][]*entry
	// place is each event's index in the plan, and after the event of its key that comes before it.
	place map[string]int
	after map[string]string
	// sent counts each event's deliveries and each chore's runs.
	sent, runs map[string]int
	// done holds the events that the next of their key need not wait for, and acked where each was last answered for good.
	done  map[string]bool
	acked map[string]int
	// epoch moves whenever there is reason to hope that a refused delivery now fares better.
	epoch int
}

func newQueue(plan models.Plan, s *Subject) queue {
	q := queue{
		parked: map[string][]*entry{}, place: make(map[string]int, len(plan.Events)), after: map[string]string{},
		sent: map[string]int{}, runs: map[string]int{}, done: map[string]bool{}, acked: map[string]int{},
	}
	planned := map[string]bool{}
	for _, d := range plan.Deliveries {
		q.rest = append(q.rest, &entry{Delivery: d})
		for _, id := range d.Events {
			planned[id] = true
		}
	}
	latest := map[string]string{}
	for i, e := range plan.Events {
		if q.place[e.ID] = i; s.Ordered(e) && planned[e.ID] {
			if before, ok := latest[e.Key]; ok {
				q.after[e.ID] = before
			}
			latest[e.Key] = e.ID
		}
	}
	return q
}

// Ordered reports whether an event waits for the earlier ones of its key.
func (s *Subject) Ordered(e models.Event) bool { return s.Traits.Log || s.Rules.PerKey && e.Key != "" }

func (q *queue) empty() bool { return q.peek() == nil }

// peek returns the next entry that may be sent, or nil.
func (q *queue) peek() *entry {
	for len(q.front)+len(q.rest) > 0 {
		var e *entry
		if n := len(q.front); n > 0 {
			e = q.front[n-1]
		} else {
			e = q.rest[0]
		}
		waits := slices.IndexFunc(e.Events, func(id string) bool {
			before, ordered := q.after[id]
			return ordered && !q.done[before] && !slices.Contains(e.Events, before)
		})
		if waits < 0 {
			return e
		}
		q.pop()
		before := q.after[e.Events[waits]]
		q.parked[before] = append(q.parked[before], e)
	}
	return nil
}

func (q *queue) pop() {
	if n := len(q.front); n > 0 {
		q.front = q.front[:n-1]
	} else {
		q.rest = q.rest[1:]
	}
}

// pushFront puts entries, in their order, before all others.
func (q *queue) pushFront(entries ...*entry) {
	for _, e := range slices.Backward(entries) {
		q.front = append(q.front, e)
	}
}

// unblock lets the next event of a key go.
func (q *queue) unblock(id string) {
	q.done[id] = true
	q.pushFront(q.parked[id]...)
	delete(q.parked, id)
}

// withdraw takes the latest redelivery of an event out of the queue.
func (q *queue) withdraw(id string) {
	for i, e := range slices.Backward(q.rest) {
		if slices.Contains(e.Events, id) {
			if e.Events = slices.DeleteFunc(slices.Clone(e.Events), func(other string) bool { return other == id }); len(e.Events) == 0 {
				q.rest = slices.Delete(q.rest, i, i+1)
			}
			return
		}
	}
}
