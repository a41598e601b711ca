package nats

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/redeliver/redeliver/internal/scratch"
	"github.com/redeliver/redeliver/targets/internal/broker"
)

const (
	// hiddenID stands for Nats-Msg-Id on the way in, since the stream would drop a
	// second copy under that name. It has the same length, so the tap swaps it in place.
	hiddenID = "Nats-Msg-Xd"
	// roomy lets a stream ask for the limits that it has in production.
	roomy        = 1 << 50
	startTimeout = 30 * time.Second
)

// A namespace is one embedded server. Only the tap listens; the server has no port.
type namespace struct {
	Options
	ctx        context.Context
	subscribed func()
	dir        *scratch.Dir
	server     *server.Server
	conn       *natsgo.Conn
	js         jetstream.JetStream
	url        string

	mu        sync.Mutex
	published []*message // the latest, oldest first
	configs   map[string]jetstream.ConsumerConfig
	failure   error // why no delivery can be trusted
}

func (o Options) open(ctx context.Context, subscribed func()) (broker.Namespace, error) {
	n := &namespace{Options: o, ctx: ctx, subscribed: subscribed, configs: map[string]jetstream.ConsumerConfig{}}
	for _, step := range []func() error{n.start, n.declare, n.listen} {
		if err := step(); err != nil {
			n.Close()
			return nil, fmt.Errorf("setting up NATS: %w", err)
		}
	}
	return n, nil
}

func (n *namespace) start() (err error) {
	if n.dir, err = scratch.InMemory(64 << 20); err != nil {
		return err
	}
	n.server, err = server.NewServer(&server.Options{
		DontListen: true, NoLog: true, NoSigs: true,
		JetStream: true, StoreDir: n.dir.Path, JetStreamMaxMemory: roomy, JetStreamMaxStore: roomy,
	})
	if err != nil {
		return err
	}
	n.server.Start()
	if !n.server.ReadyForConnections(startTimeout) {
		return errors.New("the server did not start")
	}
	if n.conn, err = natsgo.Connect("", natsgo.InProcessServer(n.server), natsgo.Timeout(startTimeout)); err != nil {
		return err
	}
	n.js, err = jetstream.New(n.conn)
	return err
}

func (n *namespace) declare() error {
	if n.Stream == "" {
		return nil
	}
	subjects := n.Subject
	if fixed, _, varies := strings.Cut(n.Subject, "${"); varies {
		subjects = fixed[:strings.LastIndexByte(fixed, '.')+1] + ">"
	}
	stream, err := n.js.CreateStream(n.ctx, jetstream.StreamConfig{Name: n.Stream, Subjects: []string{subjects}, Storage: jetstream.MemoryStorage})
	if err == nil && n.Durable != "" {
		_, err = stream.CreateConsumer(n.ctx, jetstream.ConsumerConfig{Durable: n.Durable})
	}
	return err
}

// listen opens the tap. A consumer has subscribed once it has asked for a
// message, which the tap sees, or has created a JetStream consumer.
func (n *namespace) listen() error {
	const created = server.JSAdvisoryConsumerCreatedPre + "."
	_, err := n.conn.Subscribe(created+"*.*", func(m *natsgo.Msg) {
		name := strings.TrimPrefix(m.Subject, created)
		if name != n.Stream+"."+n.Durable && !strings.HasPrefix(name, "KV_") && !strings.HasPrefix(name, "OBJ_") {
			n.subscribed()
		}
	})
	if err = errors.Join(err, n.conn.Flush()); err != nil {
		return err
	}
	addr, err := broker.Tap(n.ctx, func(context.Context) (net.Conn, error) { return n.server.InProcessConn() }, n.relay)
	n.url = "nats://" + addr.String()
	return err
}

func (n *namespace) Vars() map[string]string { return map[string]string{urlVar: n.url} }

func (n *namespace) Publish(ctx context.Context, d *broker.Delivery) error {
	subject, err := broker.Expand(n.Subject, d.Event)
	if err != nil {
		return err
	}
	headers, err := broker.Headers(n.Headers, d.Event)
	if err != nil {
		return err
	}
	msg := &natsgo.Msg{Subject: subject, Data: d.Body, Header: natsgo.Header{hiddenID: {d.ID}}}
	for name, value := range headers {
		if strings.EqualFold(name, jetstream.MsgIDHeader) {
			name = hiddenID
		}
		msg.Header.Set(name, value)
	}
	// The lock keeps the tap from meeting the message before its sequence is known.
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.failure != nil {
		return n.failure
	}
	ack, err := n.js.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0))
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		return fmt.Errorf("no stream takes the subject %q: correct it, or name a stream to create", subject)
	} else if err != nil {
		return err
	}
	n.published = append(n.published[max(0, len(n.published)-remembered):], &message{Delivery: d, stream: ack.Stream, sequence: ack.Sequence})
	return nil
}

func (n *namespace) Close() {
	if n.conn != nil {
		n.conn.Close()
	}
	if n.server != nil {
		n.server.Shutdown()
		n.server.WaitForShutdown()
	}
	if n.dir != nil {
		_ = n.dir.Remove()
	}
}
