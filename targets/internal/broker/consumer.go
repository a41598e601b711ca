package broker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/redeliver/redeliver/targets"
)

// A Consumer runs one copy of the code under test until ctx ends. To return
// sooner is to exit, as a process would.
type Consumer = func(ctx context.Context, env targets.Env) error

// killWait bounds the wait for a Go consumer that ignores its context.
const killWait = time.Second

var errExited = errors.New("the consumer exited")

// A Run is a Consumer that has been started.
type Run struct {
	cancel context.CancelFunc
	exited context.Context
}

// Start runs consumer. A panic in it is its exit.
func Start(ctx context.Context, consumer Consumer, env targets.Env) *Run {
	ctx, cancel := context.WithCancel(ctx)
	exited, exit := context.WithCancelCause(context.Background())
	go func() {
		defer exit(errExited)
		defer func() {
			if p := recover(); p != nil {
				_, _ = fmt.Fprintf(env.Log, "panic: %v\n%s", p, debug.Stack())
			}
		}()
		if err := consumer(ctx, env); err != nil && ctx.Err() == nil {
			_, _ = fmt.Fprintln(env.Log, err)
			exit(fmt.Errorf("%w: %w", errExited, err))
		}
	}()
	return &Run{cancel: cancel, exited: exited}
}

// Done is closed once the consumer has returned.
func (r *Run) Done() <-chan struct{} { return r.exited.Done() }

// Err says why, after Done.
func (r *Run) Err() error { return context.Cause(r.exited) }

// Kill ends the consumer and waits for it.
func (r *Run) Kill() {
	r.cancel()
	select {
	case <-r.Done():
	case <-time.After(killWait):
	}
}
