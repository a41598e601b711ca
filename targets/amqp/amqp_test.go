package amqp

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/internal/broker"
	bt "github.com/redeliver/redeliver/targets/internal/broker/brokertest"
)

// A consumer reads the queue pay. It reports each message and then handles it.
type consumer struct {
	Options
	prefetch      int
	autoAck, poll bool
	args          amqp091.Table
	handle        func(*amqp091.Channel, amqp091.Delivery)
}

func (c consumer) run(ctx context.Context, url string, seen chan<- string) error {
	// Neither this login nor this virtual host may reach the broker.
	conn, err := amqp091.DialConfig(url, amqp091.Config{Vhost: "/", SASL: []amqp091.Authentication{&amqp091.PlainAuth{Username: "production"}}})
	if err != nil {
		return err
	}
	ch, err := conn.Channel()
	if err == nil && c.args != nil {
		_, err = ch.QueueDeclare("pay", true, false, false, false, c.args)
	}
	if err == nil {
		err = ch.Qos(c.prefetch, 0, false)
	}
	see := func(d amqp091.Delivery) {
		seen <- fmt.Sprint(d.MessageId, " ", d.Exchange, "/", d.RoutingKey, " ", d.Redelivered, " ", d.Headers["x-delivery-count"])
		c.handle(ch, d)
	}
	for c.poll && err == nil {
		d, ok, err := ch.Get("pay", false)
		if err != nil {
			return err
		} else if ok {
			see(d)
		}
		time.Sleep(5 * time.Millisecond)
	}
	for err == nil {
		var deliveries <-chan amqp091.Delivery
		if deliveries, err = ch.ConsumeWithContext(ctx, "pay", "", c.autoAck, false, false, false, nil); err == nil {
			for d := range deliveries {
				see(d)
			}
			ch, err = conn.Channel()
		}
	}
	return err
}

func ack(_ *amqp091.Channel, d amqp091.Delivery) { _ = d.Ack(false) }

// on returns a handler that acks all events but e1.
func on(first func(*amqp091.Channel, amqp091.Delivery)) func(*amqp091.Channel, amqp091.Delivery) {
	return func(ch *amqp091.Channel, d amqp091.Delivery) {
		if d.MessageId == "e1" {
			first(ch, d)
		} else {
			ack(ch, d)
		}
	}
}

// republish acks after publishing a copy to a queue, which it declares if it is given arguments.
func republish(queue string, args amqp091.Table) func(*amqp091.Channel, amqp091.Delivery) {
	return func(ch *amqp091.Channel, d amqp091.Delivery) {
		if args != nil {
			_, _ = ch.QueueDeclare(queue, true, false, false, false, args)
		}
		_ = ch.PublishWithContext(context.Background(), "", queue, false, false, amqp091.Publishing{Body: d.Body})
		ack(ch, d)
	}
}

func TestOnRabbitMQ(t *testing.T) {
	testenv.Slow(t)
	if _, err := installed(); err != nil {
		testenv.Missing(t, "%v", err)
	}
	s, err := openServer(t.Context(), "local", "")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.close() }()
	theirs := []string{"queues", "/", "pay"}
	if err := s.call(t.Context(), http.MethodPut, map[string]bool{"durable": true}, nil, theirs...); err != nil {
		t.Fatal(err)
	}

	start := func(t *testing.T, c consumer) (bt.Instance, <-chan string) {
		t.Helper()
		seen := make(chan string, 100)
		c.Server, c.Management = s.uri.String(), s.management.String()
		target, err := New(t.Context(), func(ctx context.Context, env targets.Env) error { return c.run(ctx, env.Vars[urlVar], seen) }, c.Options)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := target.Close(); err != nil {
				t.Error(err)
			}
		})
		return bt.Start(t, target), seen
	}

	t.Run("a redelivery looks like one", func(t *testing.T) {
		in, seen := start(t, consumer{Options: Options{Exchange: "billing", RoutingKey: "pay.${body.type}"}, args: amqp091.Table{"x-queue-type": "quorum"}, handle: ack})
		in.Expect(bt.Message(1, 1), models.Ack)
		<-seen
		in.Expect(bt.Message(1, 3), models.Ack)
		bt.Saw(t, seen, "e1 billing/pay.paid true 2")
	})

	t.Run("a body of many frames", func(t *testing.T) {
		m := bt.Message(1, 1)
		m.Body = []byte(`"` + strings.Repeat("x", 1<<20) + `"`)
		in, _ := start(t, consumer{handle: func(_ *amqp091.Channel, d amqp091.Delivery) {
			if slices.Equal(d.Body, m.Body) {
				_ = d.Ack(false)
			}
		}})
		in.Expect(m, models.Ack)
	})

	discard := on(func(_ *amqp091.Channel, d amqp091.Delivery) { _ = d.Reject(false) })
	backToPay := amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "pay", "x-message-ttl": 0}
	const policy = `{"queues": [{"name": "pay", "durable": true, "auto_delete": false, "arguments": {}}],
		"policies": [{"name": "dlx", "pattern": "^pay$", "apply-to": "queues", "definition": {"dead-letter-exchange": "dead"}}]}`
	for name, c := range map[string]struct {
		consumer
		first, last models.Outcome
	}{
		"auto-ack":             {consumer{autoAck: true, handle: func(*amqp091.Channel, amqp091.Delivery) {}}, models.Ack, models.Ack},
		"requeue":              {consumer{handle: on(func(_ *amqp091.Channel, d amqp091.Delivery) { _ = d.Nack(false, true) })}, models.Nack, models.Nack},
		"requeue after a get":  {consumer{poll: true, handle: on(func(_ *amqp091.Channel, d amqp091.Delivery) { _ = d.Reject(true) })}, models.Nack, models.Nack},
		"closing the channel":  {consumer{handle: on(func(ch *amqp091.Channel, _ amqp091.Delivery) { _ = ch.Close() })}, models.Nack, models.Nack},
		"discard":              {consumer{handle: discard}, models.Reject, models.Reject},
		"dead letter":          {consumer{args: amqp091.Table{"x-dead-letter-exchange": "dead"}, handle: discard}, models.Nack, models.Reject},
		"dead letter policy":   {consumer{Options: Options{Definitions: []byte(policy)}, handle: discard}, models.Nack, models.Reject},
		"retry on its queue":   {consumer{handle: on(republish("pay", nil))}, models.Nack, models.Reject},
		"retry after a delay":  {consumer{handle: on(republish("wait", backToPay))}, models.Nack, models.Reject},
		"forwarding elsewhere": {consumer{handle: on(republish("audit", amqp091.Table{}))}, models.Ack, models.Ack},
	} {
		t.Run(name, func(t *testing.T) {
			in, seen := start(t, c.consumer)
			in.Expect(bt.Message(1, 1), c.first)
			bt.Saw(t, seen, "e1 /pay false <nil>")
			in.Expect(bt.Message(2, 1), models.Ack)
			bt.Saw(t, seen, "e2 /pay false <nil>") // and not the broker's own copy of e1
			in.Expect(bt.Message(1, broker.Patience), c.last)
		})
	}

	for prefetch, covers := range map[int][]string{1: nil, 10: {"e1"}} {
		t.Run(fmt.Sprint("a multiple ack with prefetch ", prefetch), func(t *testing.T) {
			in, seen := start(t, consumer{prefetch: prefetch, handle: func(_ *amqp091.Channel, d amqp091.Delivery) {
				if d.MessageId != "e1" {
					_ = d.Ack(true)
				}
			}})
			bt.ExpectSilence(in, bt.Message(1, 1), seen)
			in.Expect(bt.Message(2, 1), models.Ack, covers...)
			in.Expect(bt.Message(3, 1), models.Ack)
		})
	}

	var vhosts []struct{ Name string }
	if err := s.call(t.Context(), http.MethodGet, nil, &vhosts, "vhosts"); err != nil || len(vhosts) != 1 {
		t.Errorf("the server is left with the virtual hosts %v, %v", vhosts, err)
	}
	if err := s.call(t.Context(), http.MethodGet, nil, nil, theirs...); err != nil {
		t.Errorf("the server's own queue: %v", err)
	}
}

func TestDocker(t *testing.T) {
	testenv.Docker(t)
	run := func(ctx context.Context, env targets.Env) error {
		return consumer{handle: ack}.run(ctx, env.Vars[urlVar], make(chan string, 1))
	}
	target, err := New(t.Context(), run, Options{Server: "docker"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = target.Close() })
	bt.Start(t, target).Expect(bt.Message(1, 1), models.Ack)
}

func TestErrorsHideThePassword(t *testing.T) {
	for _, spec := range []string{"amqp://user:hunter2@host:port", "amqp:user:hunter2@host"} {
		if _, err := New(t.Context(), nil, Options{Server: spec}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", spec, err)
		}
	}
}

func TestRoutes(t *testing.T) {
	for pattern, want := range map[string]bool{"a.b": true, "a.*": true, "*.*": true, "#": true, "a.b.#": true, "": true, "a": false, "*": false, "a.b.*": false, "aXb": false} {
		if got := routes(pattern, "a.b"); got != want {
			t.Errorf("routes(%q, a.b) = %v", pattern, got)
		}
	}
}
