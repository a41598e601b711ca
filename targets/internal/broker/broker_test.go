package broker_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/internal/broker"
	bt "github.com/redeliver/redeliver/targets/internal/broker/brokertest"
)

// A queue hands deliveries straight to the consumer.
type queue struct {
	deliveries chan *broker.Delivery
	subscribed func()
	closed     int
}

func (q *queue) Vars() map[string]string { return map[string]string{} }
func (q *queue) Close()                  { q.closed++ }

func (q *queue) Publish(_ context.Context, d *broker.Delivery) error {
	q.deliveries <- d
	return nil
}

func (q *queue) target(consumer broker.Consumer) broker.Target {
	q.deliveries = make(chan *broker.Delivery, 1)
	return broker.Target{Consumer: consumer, Var: "QUEUE_URL", Open: func(_ context.Context, subscribed func()) (broker.Namespace, error) {
		q.subscribed = subscribed
		return q, nil
	}}
}

func TestAnExitInADeliveryIsSeenBeforeItsNack(t *testing.T) {
	var q queue
	in := bt.Start(t, q.target(func(context.Context, targets.Env) error {
		q.subscribed()
		<-q.deliveries
		panic("boom")
	}))
	in.Expect(bt.Message(1, 1), models.Nack)
	select {
	case <-in.Done():
	default:
		t.Error("the instance is not done")
	}
}

func TestAFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	for _, c := range []struct {
		want     string
		consumer broker.Consumer
	}{
		{"before it subscribed, the consumer exited: no such queue", func(context.Context, targets.Env) error { return errors.New("no such queue") }},
		{"the broker that QUEUE_URL names", func(context.Context, targets.Env) error { giveUp(); return nil }},
	} {
		var q queue
		if _, err := q.target(c.consumer).Start(ctx, targets.Env{Log: io.Discard}); err == nil || !strings.Contains(err.Error(), c.want) || q.closed != 1 {
			t.Errorf("got %v and %d closes, want %q and 1", err, q.closed, c.want)
		}
	}
}

func TestExpand(t *testing.T) {
	event := models.Event{ID: "${EVENT_KEY}", Key: "k", Body: []byte(`{"a": {"b": "x.y", "n": 12345678901234567890}}`)}
	for template, want := range map[string]string{
		"$JS.${body.a.b}":          "$JS.x.y",
		"${body.a.n}":              "12345678901234567890",
		"${EVENT_ID}/${EVENT_KEY}": "${EVENT_KEY}/k",
		"${body.c}":                "the body has no c",
		"${a}":                     "${a} is not known: use ${EVENT_ID}, ${EVENT_KEY} or ${body.FIELD}",
	} {
		got, err := broker.Expand(template, event)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", template, got, want)
		}
	}
}
