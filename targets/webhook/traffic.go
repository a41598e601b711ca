package webhook

import "sync"

// traffic knows which keyed requests overlap, across the instances of a target.
type traffic struct {
	mu      sync.Mutex
	flights map[*flight]struct{}
}

// A flight is one delivery under way. Those of one trial share a database.
type flight struct {
	database, key string
	met           company
}

// company says what a flight has overlapped: a request with its own key, or with another.
type company struct{ twin, stranger bool }

func (t *traffic) enter(database, key string) *flight {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := &flight{database: database, key: key}
	for other := range t.flights {
		switch {
		case other.database != database:
		case other.key == key:
			f.met.twin, other.met.twin = true, true
		default:
			f.met.stranger, other.met.stranger = true, true
		}
	}
	if t.flights == nil {
		t.flights = map[*flight]struct{}{}
	}
	t.flights[f] = struct{}{}
	return f
}

func (t *traffic) met(f *flight) company {
	t.mu.Lock()
	defer t.mu.Unlock()
	return f.met
}

func (t *traffic) leave(f *flight) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.flights, f)
}
