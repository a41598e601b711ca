package trial

import (
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// ErrBackground ends a trial that met background work which Habits did not
// foresee. What was learnt without it has to be learnt again.
var ErrBackground = errors.New("the consumer works in the background")

// Habits is what trials have shown about a consumer's timing and its background
// work. It is safe for concurrent use, and its zero value knows nothing.
type Habits struct {
	mu      sync.Mutex
	current atomic.Pointer[habits]
}

// A habits value is never changed once it has been published. Its maps are by
// step key: a fingerprint, after that of its transaction's first statement.
type habits struct {
	// cold is set when instances must not be used for a second trial.
	cold bool
	// background is set when there are steps outside deliveries, and works when any of them had an effect.
	background, works bool
	// trails is set once a step came after a nack, as from the other branch of a Promise.all.
	trails bool
	// silent is set once a delivery has timed out.
	silent bool
	// seeds is set when an instance was seen to write as it started.
	seeds bool
	// slow is set when recovering from a fault was seen to take real time.
	slow bool
	// lag is the longest pause before a worker's step, polls aside. think is the same for a delivery's.
	lag, think time.Duration
	// boot is how long an instance takes to come up.
	boot time.Duration

	// startup holds the steps of a starting instance, and workers those of background work.
	startup, workers map[string]bool
	routines         map[string]routine
	// waits holds the steps after which a delivery was seen to wait for something out of sight.
	waits map[string]bool
	// followed holds the events whose first ack was seen to be followed by work.
	followed map[string]bool
	// blocks holds the fingerprints that were seen to wait for a lock.
	blocks map[string]bool
}

// A routine is a step that an instance takes with nothing to do.
type routine struct {
	rows int
	// commits is set when it seems to write, and churns when it really does, as a heartbeat does.
	commits, churns bool
	// period is 0 for a step that was not seen to repeat.
	period time.Duration
	// finds is set once it has found work.
	finds bool
	// guessed is set if its period comes from repeats after deliveries, each of which may have set off one.
	guessed bool
}

func (h *Habits) get() *habits {
	if current := h.current.Load(); current != nil {
		return current
	}
	return &habits{}
}

func (h *Habits) learn(change func(*habits)) *habits {
	h.mu.Lock()
	defer h.mu.Unlock()
	next := *h.get()
	next.startup, next.workers, next.waits = grown(next.startup), grown(next.workers), grown(next.waits)
	next.routines, next.blocks, next.followed = grown(next.routines), grown(next.blocks), grown(next.followed)
	change(&next)
	h.current.Store(&next)
	return &next
}

func grown[V any](m map[string]V) map[string]V {
	out := make(map[string]V, len(m)+1)
	maps.Copy(out, m)
	return out
}

// Cold reports whether every trial gets new instances.
func (h *Habits) Cold() bool { return h.get().cold }

// GoCold gives every trial new instances from now on.
func (h *Habits) GoCold() { h.learn(func(h *habits) { h.cold = true }) }

// Background reports whether work outside deliveries is being followed.
func (h *Habits) Background() bool { return h.get().background }

// FollowBackground starts to follow it, and forgets what may have been mistaken for something else.
func (h *Habits) FollowBackground() {
	h.learn(func(h *habits) { h.background, h.lag, h.think, h.startup = true, 0, 0, nil })
}

// Polls reports whether any step is known to repeat while there is nothing to do.
func (h *Habits) Polls() bool { return h.get().longestPeriod() > 0 }

// Lag is the longest pause that was seen before a step of background work.
func (h *Habits) Lag() time.Duration { return h.get().lag }

// Boot is how long an instance was seen to take to come up.
func (h *Habits) Boot() time.Duration { return h.get().boot }

// Seeds reports whether an instance was seen to write as it started.
func (h *Habits) Seeds() bool { return h.get().seeds }

// Works reports whether background work was seen to have an effect.
func (h *Habits) Works() bool { return h.get().works }

// Sleepy reports whether trials spend more time waiting than computing.
func (h *Habits) Sleepy() bool {
	now := h.get()
	return now.works || now.silent || now.slow || now.think > max(20*time.Millisecond, now.boot/2)
}

// Wait is about how long a delivery and its work keep a trial waiting.
func (h *Habits) Wait() time.Duration {
	now := h.get()
	wait := max(now.lag, now.think)
	for _, r := range now.routines {
		if r.finds {
			wait = max(wait, r.period)
		}
	}
	return wait
}

// Slow reports whether GoSlow has been called.
func (h *Habits) Slow() bool { return h.get().slow }

// GoSlow grants real time to every trial in which a fault fires.
func (h *Habits) GoSlow() { h.learn(func(h *habits) { h.slow = true }) }

// Starting marks steps as part of an instance's start, to be passed unrecorded.
func (h *Habits) Starting(keys []string) {
	h.learn(func(h *habits) {
		for _, key := range keys {
			h.startup[key] = !h.workers[key]
		}
	})
}

func (h *habits) longestPeriod() (longest time.Duration) {
	for _, r := range h.routines {
		longest = max(longest, r.period)
	}
	return longest
}

// Lagged notes a pause before background work that no trial has timed.
func (h *Habits) Lagged(d time.Duration) { h.learn(func(h *habits) { h.lag = d }) }
