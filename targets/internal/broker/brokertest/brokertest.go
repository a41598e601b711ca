// Package brokertest plays the harness in the tests of the queue targets.
package brokertest

import (
	"context"
	"encoding/json"
	"io"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
)

// patience bounds the wait for what must happen.
const patience = time.Minute

// Message returns an attempt at the event eN, whose Seq is N.
func Message(seq, attempt int) models.Message {
	id := "e" + strconv.Itoa(seq)
	return models.Message{Event: models.Event{ID: id, Body: json.RawMessage(`{"id": "` + id + `", "type": "paid"}`)}, Seq: seq, Attempt: attempt}
}

// An Instance is one that is killed when the test ends.
type Instance struct {
	targets.Instance
	t *testing.T
}

// Start starts an instance of target.
func Start(t *testing.T, target targets.Target) Instance {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	in, err := target.Start(ctx, targets.Env{Log: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Kill)
	return Instance{in, t}
}

// Expect delivers m and checks its outcome and the events that it covers.
func (in Instance) Expect(m models.Message, want models.Outcome, covers ...string) {
	in.t.Helper()
	ctx, cancel := context.WithTimeout(in.t.Context(), patience)
	defer cancel()
	in.expect(ctx, m, want, covers)
}

// ExpectSilence delivers m and stops waiting once seen yields a value.
func ExpectSilence[T any](in Instance, m models.Message, seen <-chan T) {
	in.t.Helper()
	ctx, cancel := context.WithTimeout(in.t.Context(), patience)
	defer cancel()
	go func() {
		select {
		case <-seen:
			cancel()
		case <-ctx.Done():
		}
	}()
	in.expect(ctx, m, models.Silence, nil)
	if ctx.Err() == context.DeadlineExceeded {
		in.t.Fatalf("%s never reached the consumer", m.ID)
	}
}

func (in Instance) expect(ctx context.Context, m models.Message, want models.Outcome, covers []string) {
	in.t.Helper()
	answers, err := in.Deliver(ctx, []models.Message{m})
	if err != nil {
		in.t.Fatal(err)
	}
	if got := answers[0]; got.Outcome != want || len(got.Covers)+len(covers) > 0 && !reflect.DeepEqual(got.Covers, covers) {
		in.t.Fatalf("%s, attempt %d: got %+v, want %s covering %v", m.ID, m.Attempt, got, want, covers)
	}
}

// Saw checks the next value that the consumer reported.
func Saw[T comparable](t *testing.T, seen <-chan T, want T) {
	t.Helper()
	select {
	case got := <-seen:
		if got != want {
			t.Fatalf("the consumer saw %v, want %v", got, want)
		}
	case <-time.After(patience):
		t.Fatalf("the consumer never saw %v", want)
	}
}
