// Package kafka attaches a Kafka consumer group, whose offset commit is its ack.
// KAFKA_BROKERS names a tap that gives each instance topics and groups of its own,
// under whatever names the consumer asks for. The default broker is franz-go's
// kfake: a stand-in that speaks the protocol, and not Apache Kafka.
package kafka

import (
	"context"
	"errors"
	"sync"

	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/internal/broker"
)

// Options say what the consumer expects. Topic and Headers may hold
// ${EVENT_ID}, ${EVENT_KEY} and ${body.FIELD}.
type Options struct {
	// Brokers are the host:port addresses of a real cluster, with no TLS and no SASL.
	Brokers []string
	// Topic is where events go. The default is the one topic that the consumer reads.
	Topic string
	// Partitions is how many each topic has. The default is 16.
	Partitions int
	// RetryTopics are where the consumer sets a failed record aside, as for dead
	// letters. A write to one of them, or to a topic that it reads, is a nack.
	RetryTopics []string `yaml:"retry_topics"`
	// Headers are added to each record.
	Headers map[string]string
}

const (
	brokersVar    = "KAFKA_BROKERS"
	maxPartitions = 1024
)

// New returns a target whose instances each run consumer until its ctx ends.
func New(consumer func(ctx context.Context, env targets.Env) error, o Options) (targets.Target, error) {
	if o.Partitions < 0 || o.Partitions > maxPartitions {
		return nil, errors.New("partitions must be from 1 to 1024")
	}
	if o.Partitions == 0 {
		o.Partitions = 16
	}
	t := &target{Options: o, keys: map[string]int{}}
	t.Target = broker.Target{Consumer: consumer, Open: t.open, Var: brokersVar}
	return t, nil
}

type target struct {
	broker.Target
	Options

	mu   sync.Mutex
	keys map[string]int
}

func (t *target) Traits() targets.Traits {
	traits := targets.Traits{
		Log: true, Serial: true, Fresh: true,
		SilenceHint: "No offset was committed. Check that the consumer reads this topic; with auto-commit, shorten its interval or raise the timeout above it.",
		NotObserved: []string{
			"a record that its producer wrote twice: a duplicate has the offset of the first",
			"an auto-commit that overtakes the work, unless its interval is about 10 ms",
			"the records that the consumer produces: they are accepted and dropped",
			"races between different events of one key, or of no key: they share a partition",
		},
	}
	if len(t.Brokers) == 0 {
		traits.NotObserved = append(traits.NotObserved, "Apache Kafka itself: the broker was kfake, a stand-in")
	}
	return traits
}

// partition deals the keys out in turn. The harness orders events only within
// a key, so keys must not share a partition sooner than they have to.
func (t *target) partition(key string) int32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ok := t.keys[key]; !ok {
		t.keys[key] = len(t.keys) % t.Partitions
	}
	return int32(t.keys[key]) //nolint:gosec // below maxPartitions
}
