// Package nats attaches a JetStream consumer. Each instance gets an embedded
// nats-server of its own, whose address is in NATS_URL.
package nats

import (
	"context"
	"errors"

	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/internal/broker"
)

// Options say what the consumer expects. Subject and Headers may hold
// ${EVENT_ID}, ${EVENT_KEY} and ${body.FIELD}.
type Options struct {
	// Subject is what events are published to. It is required.
	Subject string
	// Stream names a stream to create for Subject, if the consumer creates none.
	Stream string
	// Durable names a pull consumer with explicit acks to create on Stream, if the consumer creates none.
	Durable string
	// Headers are added to each message. Nats-Msg-Id is the event's id unless it is set here.
	Headers map[string]string
}

// New returns a target whose instances each run consumer until its ctx ends.
func New(consumer func(ctx context.Context, env targets.Env) error, o Options) (targets.Target, error) {
	switch {
	case o.Subject == "":
		return nil, errors.New("subject is missing: name the subject that events are published to")
	case o.Durable != "" && o.Stream == "":
		return nil, errors.New("durable needs stream: name the stream to create it on")
	}
	return target{broker.Target{Consumer: consumer, Open: o.open, Var: urlVar}}, nil
}

const urlVar = "NATS_URL"

type target struct{ broker.Target }

func (target) Traits() targets.Traits {
	return targets.Traits{
		Cumulative:  true,
		Timeout:     broker.Timeout,
		SilenceHint: "No ack came. Check that the subject passes the consumer's filter, and raise the timeout if a message takes longer.",
		NotObserved: []string{"state kept in NATS, such as a key-value bucket or messages that the consumer publishes: each instance has its own server"},
	}
}
