// Package amqp attaches an AMQP 0-9-1 consumer on a real RabbitMQ. AMQP_URL names
// a tap that leads each instance into a virtual host of its own, whatever
// virtual host and credentials it asks for.
package amqp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"

	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/internal/broker"
)

// Options say where the broker is and what the consumer expects. Queue, Exchange,
// RoutingKey and Headers may hold ${EVENT_ID}, ${EVENT_KEY} and ${body.FIELD}.
type Options struct {
	// Server is an amqp:// or amqps:// URL, "docker" or "local". The default is
	// REDELIVER_RABBITMQ, or else the first of those two that is available.
	Server string
	// Management is the HTTP API of a server that is given by URL. The default
	// is the usual port on the same host, with the same credentials.
	Management string
	// Definitions is RabbitMQ's JSON for the exchanges, queues, bindings and
	// policies that the consumer does not declare. Without it, a queue that the
	// consumer uses undeclared is created plain and durable.
	Definitions json.RawMessage
	// Queue is where events go. The default is the one queue that the consumer reads.
	Queue string
	// Exchange and RoutingKey are what a delivery says that it came by. They route
	// nothing. The defaults are the default exchange and the queue's name.
	Exchange, RoutingKey string
	// Headers are added to each message. Its message id is the event's id.
	Headers map[string]string
}

const urlVar = "AMQP_URL"

// A Target is a consumer with its broker.
type Target struct {
	attach broker.Target
	server *server
}

// New finds or starts the server, which takes a few seconds; ctx bounds that
// alone. Each instance of the target runs consumer until its ctx ends.
func New(ctx context.Context, consumer func(ctx context.Context, env targets.Env) error, o Options) (*Target, error) {
	if len(o.Definitions) > 0 && json.Unmarshal(o.Definitions, new(topology)) != nil {
		return nil, errors.New("the definitions are not the JSON that RabbitMQ exports")
	}
	s, err := openServer(ctx, cmp.Or(o.Server, os.Getenv("REDELIVER_RABBITMQ")), o.Management)
	if err != nil {
		return nil, err
	}
	open := func(ctx context.Context, subscribed func()) (broker.Namespace, error) {
		return openNamespace(ctx, s, o, subscribed)
	}
	return &Target{attach: broker.Target{Consumer: consumer, Open: open, Var: urlVar}, server: s}, nil
}

// Start implements targets.Target.
func (t *Target) Start(ctx context.Context, env targets.Env) (targets.Instance, error) {
	return t.attach.Start(ctx, env)
}

// Traits says how the target differs from a request handler.
func (*Target) Traits() targets.Traits {
	return targets.Traits{
		Cumulative:  true,
		Timeout:     broker.Timeout,
		SilenceHint: "No ack or nack came. Check that the consumer reads this queue, and raise the timeout if a message takes longer.",
		NotObserved: []string{"the messages that the consumer publishes, apart from retries: they end with the instance's virtual host"},
	}
}

// Close stops the server if New started it, and otherwise waits until the
// virtual hosts of the killed instances are deleted.
func (t *Target) Close() error { return t.server.close() }
