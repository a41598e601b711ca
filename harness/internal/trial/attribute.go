package trial

import (
	"cmp"
	"slices"

	"github.com/redeliver/redeliver/internal/sqltext"
	"github.com/redeliver/redeliver/models"
)

// A transaction is an open one of an instance's.
type transaction struct {
	actor *actor
	first string
	// busy is set once it has done more than a routine.
	busy bool
}

// Keys returns what habits know each of a delivery's steps by.
func Keys(steps []models.Step) (keys []string) {
	first := map[int]string{}
	for _, s := range steps {
		if !s.InTx {
			delete(first, s.Conn)
		}
		if s.Gated() && !sqltext.IsBegin(s.Fingerprint) {
			keys = append(keys, key(first[s.Conn], s.Fingerprint))
			first[s.Conn] = cmp.Or(first[s.Conn], s.Fingerprint)
		}
	}
	return keys
}

func key(first, fingerprint string) string {
	if first == "" {
		return fingerprint
	}
	return first + "\n" + fingerprint
}

func (t *trial) worker(in *instance) *actor {
	a := t.workers[in.slot]
	if a == nil {
		a = &actor{name: models.WorkerActor(in.slot), counts: map[string]int{}, last: -1}
		t.workers[in.slot] = a
	}
	a.instance = in
	return a
}

// arrive attributes a step to an actor. An instance has one delivery at a time,
// so a step is that delivery's unless it is known for background work.
func (t *trial) arrive(s *step) {
	in := s.instance
	if !s.InTx {
		delete(in.txs, s.session)
	}
	tx := cmp.Or(in.txs[s.session], &transaction{})
	s.key, s.actor = key(tx.first, s.Fingerprint), t.deliveryOn(in)
	begins := sqltext.IsBegin(s.Fingerprint)
	switch {
	case tx.actor == nil:
	case slices.Contains(t.active, tx.actor):
		s.actor = tx.actor
	case !t.shared || tx.actor.entry == nil && t.habits.background:
		s.actor = nil
	}
	t.steps = append(t.steps, s)
	switch starting := in.target == nil || !in.used && !t.habits.background; {
	case starting || t.habits.startup[s.key] || begins && t.habits.background || t.Idle > 0 && t.plan.Deliveries == nil:
		s.actor, s.passes = cmp.Or(s.actor, t.worker(in)), true
	case s.actor == nil || s.background || t.Traits.Queue && in.slot > 0 || t.habits.workers[s.key] && in.slot > 0:
		t.reassign(s, !t.shared && !in.refused)
		return
	default:
		t.paused(s.actor)
		if begins {
			t.forgetEmptyBegin(s.actor)
		}
	}
	if t.Probe && !s.passes {
		t.probe(s)
	}
	if s.passes {
		t.release(s)
	}
}

// forgetEmptyBegin takes back the actor's last step if it opened a transaction
// that held only set-up queries, since whether there is one depends on the pool.
func (t *trial) forgetEmptyBegin(a *actor) {
	if n := len(t.history.Steps) - 1; a.last == n && n >= 0 {
		if last := t.history.Steps[n]; sqltext.IsBegin(last.Fingerprint) && len(last.Faults) == 0 && !last.Held {
			a.counts[last.Fingerprint]--
			a.total, a.last, t.history.Steps, t.position = a.total-1, -1, t.history.Steps[:n], t.position-1
		}
	}
}

// follow keeps track of whose transaction a connection is in.
func (t *trial) follow(s *step, idle bool) {
	txs := s.instance.txs
	if !s.Open || s.reply.Fault == models.CutAfter {
		delete(txs, s.session)
		return
	}
	if txs[s.session] == nil {
		txs[s.session] = &transaction{}
	}
	if tx := txs[s.session]; t.shared && !t.habits.background && sqltext.IsBegin(s.Fingerprint) {
		tx.actor = s.actor
	} else if !sqltext.IsBegin(s.Fingerprint) {
		tx.actor, tx.first, tx.busy = s.actor, cmp.Or(tx.first, s.Fingerprint), tx.busy || !idle && !s.passes
	}
}
