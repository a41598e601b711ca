package nats_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/internal/broker"
	bt "github.com/redeliver/redeliver/targets/internal/broker/brokertest"
	"github.com/redeliver/redeliver/targets/nats"
)

func start(t *testing.T, o nats.Options, subscribe func(context.Context, *natsgo.Conn) error) bt.Instance {
	t.Helper()
	t.Parallel()
	target, err := nats.New(func(ctx context.Context, env targets.Env) error {
		conn, err := natsgo.Connect(env.Vars["NATS_URL"], natsgo.Timeout(time.Minute))
		if err != nil {
			return err
		}
		defer conn.Close()
		if err := subscribe(ctx, conn); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	}, o)
	if err != nil {
		t.Fatal(err)
	}
	return bt.Start(t, target)
}

// pull starts a consumer that makes its own stream. It reports each message and then handles it.
func pull(t *testing.T, config jetstream.ConsumerConfig, handle func(jetstream.Msg)) (bt.Instance, <-chan string) {
	t.Helper()
	seen := make(chan string, 100)
	return start(t, nats.Options{Subject: "pay.${body.type}"}, func(ctx context.Context, conn *natsgo.Conn) error {
		js, _ := jetstream.New(conn)
		stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "PAY", Subjects: []string{"pay.*"}, MaxBytes: 50 << 30})
		if err != nil {
			return err
		}
		consumer, err := stream.CreateConsumer(ctx, config)
		if err != nil {
			return err
		}
		_, err = consumer.Consume(func(m jetstream.Msg) {
			meta, _ := m.Metadata()
			seen <- fmt.Sprintf("%s %s seq %d try %d", m.Subject(), m.Headers().Get(jetstream.MsgIDHeader), meta.Sequence.Stream, meta.NumDelivered)
			handle(m)
		})
		return err
	}), seen
}

func id(m jetstream.Msg) string { return m.Headers().Get(jetstream.MsgIDHeader) }

func TestADuplicateKeepsItsIDAndSequence(t *testing.T) {
	confirmed := make(chan error, 2)
	in, seen := pull(t, jetstream.ConsumerConfig{}, func(m jetstream.Msg) { confirmed <- m.DoubleAck(t.Context()) })
	for attempt := 1; attempt <= 2; attempt++ {
		in.Expect(bt.Message(7, attempt), models.Ack)
		bt.Saw(t, seen, fmt.Sprint("pay.paid e7 seq 7 try ", attempt))
		bt.Saw(t, confirmed, nil)
	}
}

func TestTheServerDoesNotRedeliver(t *testing.T) {
	in, seen := pull(t, jetstream.ConsumerConfig{AckWait: time.Millisecond}, func(m jetstream.Msg) {
		switch id(m) {
		case "e1":
			_ = m.Nak()
		case "e2":
			_ = m.InProgress()
			time.Sleep(50 * time.Millisecond)
			_ = m.TermWithReason("no")
		default:
			_ = m.Ack()
		}
	})
	for i, want := range []models.Outcome{models.Nack, models.Reject, models.Ack} {
		in.Expect(bt.Message(i+1, 1), want)
		bt.Saw(t, seen, fmt.Sprintf("pay.paid e%d seq %[1]d try 1", i+1))
	}
}

func TestAckPolicies(t *testing.T) {
	ackSecond := func(m jetstream.Msg) {
		if id(m) == "e2" {
			_ = m.Ack()
		}
	}
	for name, c := range map[string]struct {
		config jetstream.ConsumerConfig
		covers []string
	}{
		"explicit":         {},
		"all":              {jetstream.ConsumerConfig{AckPolicy: jetstream.AckAllPolicy}, []string{"e1"}},
		"all, one pending": {config: jetstream.ConsumerConfig{AckPolicy: jetstream.AckAllPolicy, MaxAckPending: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			in, seen := pull(t, c.config, ackSecond)
			bt.ExpectSilence(in, bt.Message(1, 1), seen)
			in.Expect(bt.Message(2, 1), models.Ack, c.covers...)
		})
	}
	t.Run("none", func(t *testing.T) {
		in, _ := pull(t, jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy}, func(jetstream.Msg) {})
		in.Expect(bt.Message(1, 1), models.Ack)
	})
}

func TestMaxDeliver(t *testing.T) {
	nak := func(m jetstream.Msg) { _ = m.Nak() }
	t.Run("one", func(t *testing.T) {
		in, _ := pull(t, jetstream.ConsumerConfig{MaxDeliver: 1}, nak)
		in.Expect(bt.Message(1, 1), models.Reject)
	})
	t.Run("three", func(t *testing.T) {
		in, _ := pull(t, jetstream.ConsumerConfig{MaxDeliver: 3}, nak)
		in.Expect(bt.Message(1, 3), models.Nack)
		in.Expect(bt.Message(1, broker.Patience), models.Reject)
	})
}

func TestAPushConsumerOfNewMessages(t *testing.T) {
	in := start(t, nats.Options{Subject: "pay.${body.type}", Stream: "PAY"}, func(_ context.Context, conn *natsgo.Conn) error {
		js, _ := conn.JetStream()
		_, err := js.Subscribe("pay.*", func(*natsgo.Msg) {}, natsgo.DeliverNew()) // acks when the handler returns
		return err
	})
	in.Expect(bt.Message(1, 1), models.Ack)
}

func TestADurableThatItOnlyBindsTo(t *testing.T) {
	in := start(t, nats.Options{Subject: "pay", Stream: "PAY", Durable: "ledger"}, func(ctx context.Context, conn *natsgo.Conn) error {
		js, _ := jetstream.New(conn)
		consumer, err := js.Consumer(ctx, "PAY", "ledger")
		if err == nil {
			_, err = consumer.Consume(func(m jetstream.Msg) { _ = m.Ack() })
		}
		return err
	})
	in.Expect(bt.Message(1, 1), models.Ack)
}

func TestASubjectWithNoStream(t *testing.T) {
	in, _ := pull(t, jetstream.ConsumerConfig{}, func(jetstream.Msg) {})
	m := bt.Message(1, 1)
	m.Body = []byte(`{"type": "a.b"}`)
	if _, err := in.Deliver(t.Context(), []models.Message{m}); err == nil || !strings.Contains(err.Error(), `no stream takes the subject "pay.a.b"`) {
		t.Fatal(err)
	}
}
