// Package inproc attaches a Go handler that runs inside the test's process.
// A crash drops the handler and builds another, so keep its memory in the
// factory's closure: a package-level variable survives every crash.
package inproc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
)

// A Handler takes one event. A nil error acks it, Reject refuses it for good,
// and any other error nacks it. It must be safe for concurrent use.
type Handler[E any] func(ctx context.Context, event E) (response any, err error)

// A BatchHandler takes the events of one delivery. Its error answers them all,
// unless it is an Each.
type BatchHandler[E any] func(ctx context.Context, events []E) error

// Each answers the messages of a batch one by one.
type Each []error

func (e Each) Error() string { return fmt.Sprint([]error(e)) }

// Reject, alone or wrapped, is a final no.
var Reject = errors.New("rejected") //nolint:staticcheck // named after the outcome

// New returns a target that calls factory for each instance. ctx lasts as long
// as the instance: run background work under it, and close what the factory
// opened with context.AfterFunc. An E of models.Message gets the delivery as it is.
func New[E any](factory func(ctx context.Context, env targets.Env) (Handler[E], error)) targets.Target {
	return target(func(ctx context.Context, env targets.Env) (deliver, error) {
		handle, err := factory(ctx, env)
		return func(ctx context.Context, batch []models.Message) ([]models.Answer, error) {
			events, err := decode[E](batch)
			answers := make([]models.Answer, len(events))
			for i, event := range events {
				answers[i] = answer(handle(ctx, event))
			}
			return answers, err
		}, err
	})
}

// NewBatch is New for a handler of whole batches.
func NewBatch[E any](factory func(ctx context.Context, env targets.Env) (BatchHandler[E], error)) targets.Target {
	return target(func(ctx context.Context, env targets.Env) (deliver, error) {
		handle, err := factory(ctx, env)
		return func(ctx context.Context, batch []models.Message) ([]models.Answer, error) {
			events, err := decode[E](batch)
			if err != nil {
				return nil, err
			}
			err = handle(ctx, events)
			each, split := errors.AsType[Each](err)
			if split && len(each) != len(batch) {
				return nil, fmt.Errorf("the handler answered %d of %d messages", len(each), len(batch))
			}
			answers := make([]models.Answer, len(batch))
			for i := range answers {
				if split {
					err = each[i]
				}
				answers[i] = answer(nil, err)
			}
			return answers, nil
		}, err
	})
}

func decode[E any](batch []models.Message) ([]E, error) {
	if events, ok := any(batch).([]E); ok {
		return events, nil
	}
	events := make([]E, len(batch))
	for i, m := range batch {
		if err := json.Unmarshal(m.Body, &events[i]); err != nil {
			return nil, fmt.Errorf("decoding event %s: %w", m.ID, err)
		}
	}
	return events, nil
}

func answer(response any, err error) models.Answer {
	a := models.Answer{Outcome: models.Ack}
	if err != nil {
		a = models.Answer{Outcome: models.Nack, Detail: err.Error()}
	}
	if errors.Is(err, Reject) {
		a.Outcome = models.Reject
	}
	if response != nil {
		if a.Response, err = json.Marshal(response); err != nil {
			return models.Answer{Outcome: models.Nack, Detail: "encoding the response: " + err.Error()}
		}
	}
	return a
}

type (
	deliver func(context.Context, []models.Message) ([]models.Answer, error)
	target  func(context.Context, targets.Env) (deliver, error)
)

func (t target) Start(ctx context.Context, env targets.Env) (_ targets.Instance, err error) {
	in := &instance{env: env}
	in.ctx, in.kill = context.WithCancel(ctx)
	defer in.rescue(&err)
	if in.deliver, err = t(in.ctx, env); err != nil {
		in.kill()
		return nil, err
	}
	return in, nil
}

type instance struct {
	env     targets.Env
	ctx     context.Context
	kill    context.CancelFunc
	deliver deliver
}

// Deliver runs the handler under the instance's context, which outlives the
// ack as a server's does. The harness kills an instance that it gives up on.
func (in *instance) Deliver(_ context.Context, batch []models.Message) (_ []models.Answer, err error) {
	defer in.rescue(&err)
	return in.deliver(in.ctx, batch)
}

// rescue turns a panic into the instance's death, as it would be a process's.
func (in *instance) rescue(err *error) {
	if p := recover(); p != nil {
		_, _ = fmt.Fprintf(in.env.Log, "panic: %v\n%s", p, debug.Stack())
		*err = fmt.Errorf("panic: %v", p)
		in.kill()
	}
}

func (in *instance) Done() <-chan struct{} { return in.ctx.Done() }
func (in *instance) Kill()                 { in.kill() }
