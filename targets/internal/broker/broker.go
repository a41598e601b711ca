// Package broker is what the queue targets share. Each instance of a consumer
// gets a namespace of its own on a broker and reaches it through a tap. A
// delivery is a message published there, and its answer is the ack that the tap
// sees. The harness owns redelivery, so a tap keeps the broker's own from the consumer.
package broker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
)

// A Namespace is one instance's part of a broker, with its tap.
type Namespace interface {
	// Vars tells the consumer where the tap is.
	Vars() map[string]string
	// Publish sends a message, and sees to it that the consumer's ack answers it.
	Publish(ctx context.Context, d *Delivery) error
	// Close removes the namespace. It is called once the context of Open has ended.
	Close()
}

// A Log is a Namespace in which a running consumer only moves forward.
type Log interface {
	// Passed reports whether the consumer must start again to be given m.
	Passed(m models.Message) bool
}

// A Target attaches a consumer to the namespaces that Open makes.
type Target struct {
	Consumer Consumer
	// Open makes a namespace whose tap lasts as long as ctx. It calls subscribed,
	// any number of times, when the consumer has asked for messages.
	Open func(ctx context.Context, subscribed func()) (Namespace, error)
	// Var is the variable that holds the tap's address, for error messages.
	Var string
}

// Start returns once the consumer has subscribed.
func (t Target) Start(ctx context.Context, env targets.Env) (targets.Instance, error) {
	in := &instance{target: t, env: env}
	in.ctx, in.end = context.WithCancel(ctx)
	if err := in.attach(ctx); err != nil {
		in.Kill()
		return nil, err
	}
	return in, nil
}

type instance struct {
	target Target
	env    targets.Env
	ctx    context.Context
	end    context.CancelFunc

	mu     sync.Mutex
	space  Namespace
	detach func() // ends space and the consumer that is attached to it
}

// attach replaces the consumer and its namespace, and waits for it to subscribe.
func (in *instance) attach(wait context.Context) error {
	in.release()
	// The tap outlasts the consumer, which must die without having seen its broker go.
	ctx, cancel := context.WithCancel(context.WithoutCancel(in.ctx))
	subscribed, subscribe := context.WithCancel(context.Background())
	defer subscribe()
	opened := context.AfterFunc(in.ctx, cancel)
	space, err := in.target.Open(ctx, subscribe)
	opened()
	if err != nil {
		cancel()
		return err
	}
	env := in.env
	env.Vars = space.Vars()
	maps.Copy(env.Vars, in.env.Vars)
	run := Start(in.ctx, in.target.Consumer, env)
	unwatch := context.AfterFunc(run.exited, in.end)
	in.space, in.detach = space, func() {
		unwatch()
		defer time.AfterFunc(exitWait, cancel).Stop() // for a Go consumer that ends only with its connection
		run.Kill()
		cancel()
		space.Close()
	}
	select {
	case <-subscribed.Done():
		return nil
	case <-run.Done():
	case <-wait.Done():
	}
	if wait.Err() != nil {
		return fmt.Errorf("it never subscribed: it must connect to the broker that %s names", in.target.Var)
	}
	return fmt.Errorf("before it subscribed, %w", run.Err())
}

func (in *instance) release() {
	if in.detach != nil {
		in.detach()
		in.detach = nil
	}
}

func (in *instance) Deliver(ctx context.Context, batch []models.Message) ([]models.Answer, error) {
	deliveries := make([]*Delivery, len(batch))
	for i, m := range batch {
		deliveries[i] = &Delivery{Message: m, answer: make(chan models.Answer, 1)}
	}
	err := in.publish(ctx, deliveries)
	if ctx.Err() != nil { // the message may have got through, and nobody waits for its answer
		err = nil
	}
	answers := make([]models.Answer, len(batch))
	for i, d := range deliveries {
		if err == nil {
			answers[i] = in.await(ctx, d)
		} else {
			d.abandon()
		}
	}
	return answers, err
}

func (in *instance) publish(ctx context.Context, deliveries []*Delivery) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.ctx.Err() != nil {
		return errExited
	}
	if log, ok := in.space.(Log); ok {
		deliveries = slices.SortedStableFunc(slices.Values(deliveries), func(a, b *Delivery) int { return a.Seq - b.Seq })
		if slices.ContainsFunc(deliveries, func(d *Delivery) bool { return log.Passed(d.Message) }) {
			if err := in.attach(ctx); err != nil {
				in.end()
				return err
			}
		}
	}
	for _, d := range deliveries {
		if err := in.space.Publish(ctx, d); err != nil {
			return fmt.Errorf("publishing event %s: %w", d.ID, err)
		}
	}
	return nil
}

func (in *instance) await(ctx context.Context, d *Delivery) models.Answer {
	select {
	case answer := <-d.answer:
		return answer
	case <-in.ctx.Done():
		d.Answer(models.Answer{Outcome: models.Nack, Detail: errExited.Error()})
	case <-ctx.Done():
		d.abandon()
	}
	return <-d.answer
}

func (in *instance) Done() <-chan struct{} { return in.ctx.Done() }

func (in *instance) Kill() {
	in.end()
	in.mu.Lock()
	defer in.mu.Unlock()
	in.release()
}
