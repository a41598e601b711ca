// Package targets says how a consumer is attached. Below it is one package for
// each way of attaching, and the catalog of strategies.
package targets

import (
	"context"
	"io"
	"time"

	"github.com/redeliver/redeliver/models"
)

// A Target is the consumer under test.
type Target interface {
	// Start runs one more copy and returns when it can take deliveries. It is
	// called from several goroutines and needs no deadline of its own: ctx ends
	// when the harness gives up on the start or is done with the instance.
	Start(ctx context.Context, env Env) (Instance, error)
}

// An Instance is one running copy of a target, with its own memory.
type Instance interface {
	// Deliver hands over one delivery and returns an answer for each message. An
	// error is a nack of them all. It returns soon after ctx ends, and may be
	// called concurrently.
	Deliver(ctx context.Context, batch []models.Message) ([]models.Answer, error)
	// Done is closed once the instance has exited or been killed. An instance
	// that dies in a delivery closes it before Deliver returns.
	Done() <-chan struct{}
	// Kill ends it at once, with no chance to clean up, and frees all that Start
	// took. It is called exactly once, also on an instance that has exited.
	Kill()
}

// Env is all that an instance is given.
type Env struct {
	// Instance is unique among the instances of a run.
	Instance int
	// DatabaseURL points at the instance's own gate.
	DatabaseURL string
	// WorkerURL is the same, for processes whose SQL is all background work.
	WorkerURL string
	// DirectURL reaches the database unscheduled and unfaulted. It is for the
	// target's own use, such as enqueueing, and never for the consumer.
	DirectURL string
	// Vars holds REDIS_URL and the URL of each outbound stub.
	Vars map[string]string
	// Log takes the consumer's output. It keeps a bounded tail and never blocks.
	Log io.Writer
}

// Traits say where a target differs from a plain request handler. A target
// states them with a method Traits() Traits.
type Traits struct {
	// NoHandshake: Start returns before the consumer is ready, so the first
	// delivery may take as long as a start.
	NoHandshake bool
	// Background: work goes on after the ack, or in other processes. Unset, the
	// harness still follows such work once it sees it.
	Background bool
	// Queue: Deliver only enqueues into the database, and redelivery is the
	// queue's own. Plans then hold no duplicates and no lost acks.
	Queue bool
	// Serial: an instance takes one delivery at a time.
	Serial bool
	// Fresh: an instance is never used for a second trial.
	Fresh bool
	// Cumulative: an ack can cover earlier messages (see Answer.Covers). A silent
	// instance is then kept, and gets the next event before the redelivery.
	Cumulative bool
	// Log: events come in order, as from one partition per key. It implies
	// Cumulative and Rules.PerKey, and events with no key share one.
	Log bool
	// SameResponse turns Rules.SameResponse on.
	SameResponse bool
	// Timeout is the default for Rules.Timeout.
	Timeout time.Duration
	// SilenceHint is shown when an answer never comes.
	SilenceHint string
	// NotObserved lists what this way of attaching cannot show.
	NotObserved []string
}

// TraitsOf returns the traits that t states, if any.
func TraitsOf(t Target) Traits {
	if t, ok := t.(interface{ Traits() Traits }); ok {
		return t.Traits()
	}
	return Traits{}
}
