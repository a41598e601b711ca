package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/internal/broker"
)

// adminTimeout bounds a request that is made on a cluster for our own sake.
const adminTimeout = 15 * time.Second

// A namespace is the topics and groups whose names start with one random prefix.
type namespace struct {
	*target
	ctx        context.Context
	subscribed func()
	prefix     string
	fake       *kfake.Cluster
	client     *kgo.Client
	bootstrap  *net.TCPAddr

	// The names here are the consumer's, without the prefix.
	mu      sync.Mutex
	taps    map[string]*net.TCPAddr // by the broker's address
	created map[string]bool
	groups  map[string]bool
	read    map[string]bool
	logs    map[place]*log
	failure error // why no delivery can be trusted

	waitMillis int32 // how long the last fetch was let wait
}

func (t *target) open(ctx context.Context, subscribed func()) (broker.Namespace, error) {
	n := &namespace{
		target: t, ctx: ctx, subscribed: subscribed, prefix: "redeliver-" + strings.ToLower(rand.Text()[:12]) + "-",
		taps: map[string]*net.TCPAddr{}, created: map[string]bool{}, groups: map[string]bool{}, read: map[string]bool{}, logs: map[place]*log{},
	}
	if err := n.connect(); err != nil {
		n.Close()
		return nil, fmt.Errorf("setting up Kafka: %w", err)
	}
	return n, nil
}

func (n *namespace) connect() (err error) {
	seeds := n.Brokers
	if len(seeds) == 0 {
		if n.fake, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Millisecond)); err != nil {
			return err
		}
		seeds = n.fake.ListenAddrs()
	}
	// Without compression and lingering, each record is a batch of its own at once.
	n.client, err = kgo.NewClient(kgo.SeedBrokers(seeds...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0), kgo.DisableIdempotentWrite(),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.DisableClientMetrics())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(n.ctx, adminTimeout)
	defer cancel()
	cluster, err := kadm.NewClient(n.client).BrokerMetadata(ctx)
	if err != nil {
		return err
	} else if len(cluster.Brokers) == 0 {
		return errors.New("the cluster has no brokers")
	}
	n.bootstrap, err = n.tap(cluster.Brokers[0].Host, cluster.Brokers[0].Port)
	return err
}

func (n *namespace) Vars() map[string]string {
	return map[string]string{brokersVar: n.bootstrap.String()}
}

// create makes a topic the first time that it is named. The lock is held.
func (n *namespace) create(topic string) error {
	if n.created[topic] {
		return nil
	}
	if err := n.ctx.Err(); err != nil {
		return err
	}
	n.created[topic] = true // also if the reply is lost, so that Close deletes it
	ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
	defer cancel()
	_, err := kadm.NewClient(n.client).CreateTopic(ctx, int32(n.Partitions), -1, nil, n.prefix+topic) //nolint:gosec // below maxPartitions
	if err != nil {
		n.failure = fmt.Errorf("creating a topic for %s: %w", topic, err)
		n.subscribed() // so that a delivery says why
	}
	return n.failure
}

// place returns the partition that m belongs in. The lock is held.
func (n *namespace) place(m models.Message) (place, error) {
	topic, err := broker.Expand(n.Topic, m.Event)
	if read := slices.Sorted(maps.Keys(n.read)); topic == "" && err == nil {
		if len(read) != 1 {
			return place{}, fmt.Errorf("the consumer reads the topics %s: set topic to one", strings.Join(read, ", "))
		}
		topic = read[0]
	}
	return place{topic, n.partition(m.Key)}, err
}

// Passed is true of an offset that this consumer has been sent or sent past.
// Clients go back only when they are assigned a partition anew.
func (n *namespace) Passed(m models.Message) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	at, err := n.place(m)
	return err == nil && offset(m) < n.log(at).end()
}

func (n *namespace) Publish(ctx context.Context, d *broker.Delivery) error {
	headers, err := broker.Headers(n.Headers, d.Event)
	if err != nil {
		return err
	}
	at, fresh, err := n.reserve(d)
	if err != nil || !fresh {
		return err
	}
	record := &kgo.Record{Topic: n.prefix + at.topic, Partition: at.partition, Value: d.Body}
	if d.Key != "" {
		record.Key = []byte(d.Key)
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(headers[name])})
	}
	return n.client.ProduceSync(ctx, record).FirstErr()
}

// reserve enters d in its partition's log, unless it is there already as a copy in the same batch.
func (n *namespace) reserve(d *broker.Delivery) (at place, fresh bool, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.failure != nil {
		return at, false, n.failure
	}
	if at, err = n.place(d.Message); err == nil {
		err = n.create(at.topic)
	}
	return at, err == nil && n.log(at).append(d), err
}

func (n *namespace) log(at place) *log {
	if n.logs[at] == nil {
		n.logs[at] = &log{}
	}
	return n.logs[at]
}

// Close deletes what was created under the prefix, and nothing else.
func (n *namespace) Close() {
	if n.fake != nil {
		defer n.fake.Close()
	}
	if n.client == nil {
		return
	}
	defer n.client.Close()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.fake != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
	defer cancel()
	admin := kadm.NewClient(n.client)
	for topic := range n.created {
		_, _ = admin.DeleteTopic(ctx, n.prefix+topic)
	}
	for group := range n.groups {
		// This fails while a killed member's session lasts; the cluster then expires the group.
		_, _ = admin.DeleteGroup(ctx, n.prefix+group)
	}
}
