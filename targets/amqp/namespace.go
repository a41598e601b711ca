package amqp

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/rabbitmq/amqp091-go"

	"github.com/redeliver/redeliver/targets/internal/broker"
)

// A namespace is one virtual host.
type namespace struct {
	Options
	ctx        context.Context
	server     *server
	subscribed func()
	vhost      string
	channel    *amqp091.Channel // our own, which does not pass the tap
	url        string

	mu       sync.Mutex
	declared map[string]bool
	read     map[string]bool // the queues that the consumer has asked for
	waiting  []*message      // published, and not yet handed to the consumer
	sent     map[sent]bool
	channels map[*channel]bool
	known    *topology
}

// A message is a delivery that has been published.
type message struct {
	*broker.Delivery
	queue, exchange, key string
	// retried is set once the consumer has published a copy that would come back.
	retried bool
}

// sent identifies a body that has been published to a queue.
type sent struct {
	queue string
	body  [sha256.Size]byte
}

func openNamespace(ctx context.Context, s *server, o Options, subscribed func()) (broker.Namespace, error) {
	n := &namespace{
		Options: o, ctx: ctx, server: s, subscribed: subscribed, vhost: "redeliver-" + strings.ToLower(rand.Text()),
		declared: map[string]bool{}, read: map[string]bool{}, sent: map[sent]bool{}, channels: map[*channel]bool{},
	}
	// This is not interrupted, or we would not know whether there is anything to delete.
	if err := s.call(context.WithoutCancel(ctx), http.MethodPut, struct{}{}, nil, "vhosts", n.vhost); err != nil {
		return nil, fmt.Errorf("creating a virtual host: %w", err)
	}
	if err := n.connect(); err != nil {
		n.Close()
		return nil, fmt.Errorf("setting up a virtual host: %w", err)
	}
	return n, nil
}

func (n *namespace) connect() error {
	everything := map[string]string{"configure": ".*", "write": ".*", "read": ".*"}
	err := n.server.call(n.ctx, http.MethodPut, everything, nil, "permissions", n.vhost, n.server.uri.Username)
	if err == nil && len(n.Definitions) > 0 {
		err = n.server.call(n.ctx, http.MethodPost, n.Definitions, nil, "definitions", n.vhost)
	}
	if err != nil {
		return err
	}
	// A busy broker hangs up on a handshake that it was too slow for.
	for range 3 {
		if n.channel, err = n.openChannel(); err == nil {
			break
		}
	}
	if err != nil {
		return err
	}
	addr, err := broker.Tap(n.ctx, n.server.dial, func(consumer, server net.Conn) { newConnection(n, consumer, server).relay() })
	n.url = "amqp://guest:guest@" + addr.String() + "/%2F"
	return err
}

func (n *namespace) openChannel() (*amqp091.Channel, error) {
	socket, err := n.server.dial(n.ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(n.ctx, func() { _ = socket.Close() })
	conn, err := amqp091.Open(socket, amqp091.Config{Vhost: n.vhost, SASL: []amqp091.Authentication{n.server.uri.PlainAuth()}, Locale: "en_US"})
	if err != nil {
		return nil, err
	}
	return conn.Channel()
}

func (n *namespace) Vars() map[string]string { return map[string]string{urlVar: n.url} }

func (n *namespace) Close() { n.server.deleteVhost(n.vhost) }

func (n *namespace) Publish(ctx context.Context, d *broker.Delivery) error {
	headers, err := broker.Headers(n.Headers, d.Event)
	if err != nil {
		return err
	}
	out := amqp091.Publishing{MessageId: d.ID, ContentType: "application/json", Body: d.Body, Headers: amqp091.Table{}}
	for name, value := range headers {
		out.Headers[name] = value
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	m, err := n.address(d)
	if err != nil {
		return err
	}
	if d.Attempt > 1 && n.topology().quorum(m.queue) {
		out.Headers["x-delivery-count"] = int64(d.Attempt - 1)
	}
	for ch := range n.channels {
		ch.makeRoom(d.ID)
	}
	n.waiting = append(n.waiting, m)
	n.sent[sent{m.queue, sha256.Sum256(d.Body)}] = true
	return n.channel.PublishWithContext(ctx, "", m.queue, false, false, out)
}

func (n *namespace) address(d *broker.Delivery) (*message, error) {
	m := &message{Delivery: d}
	var errs [3]error
	m.queue, errs[0] = broker.Expand(n.Queue, d.Event)
	m.exchange, errs[1] = broker.Expand(n.Exchange, d.Event)
	m.key, errs[2] = broker.Expand(n.RoutingKey, d.Event)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	if read := slices.Sorted(maps.Keys(n.read)); m.queue == "" {
		if len(read) != 1 {
			return nil, fmt.Errorf("the consumer reads the queues %s: set queue to one", strings.Join(read, ", "))
		}
		m.queue = read[0]
	}
	if m.key == "" {
		m.key = m.queue
	}
	if max(len(d.ID), len(m.queue), len(m.exchange), len(m.key)) > maxShort {
		return nil, errors.New("AMQP allows 255 bytes for an id, a queue, an exchange or a routing key")
	}
	return m, nil
}

// reads notes that the consumer is asking for a queue's messages. The lock is held.
func (n *namespace) reads(queue string) {
	if queue == "amq.rabbitmq.reply-to" {
		return
	}
	n.provide(queue)
	n.read[queue] = true
	if n.Queue == "" || n.Queue == queue || strings.Contains(n.Queue, "${") {
		n.subscribed()
	}
}

// provide creates a queue that the consumer takes for granted. The lock is held.
func (n *namespace) provide(queue string) {
	if !n.declared[queue] && len(n.Definitions) == 0 && queue != "" && !strings.HasPrefix(queue, "amq.") {
		n.declared[queue] = true
		_, _ = n.channel.QueueDeclare(queue, true, false, false, false, nil) // if not, the broker tells the consumer
	}
}

// topology reads the definitions when they are first needed. The lock is held.
func (n *namespace) topology() *topology {
	if n.known == nil {
		var t topology
		if n.server.call(n.ctx, http.MethodGet, nil, &t, "definitions", n.vhost) != nil {
			return &t
		}
		n.known = &t
	}
	return n.known
}
