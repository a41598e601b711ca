package kafka_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	bt "github.com/redeliver/redeliver/targets/internal/broker/brokertest"
	"github.com/redeliver/redeliver/targets/kafka"
)

type handler func(context.Context, *kgo.Client, *kgo.Record) error

func commit(ctx context.Context, client *kgo.Client, r *kgo.Record) error {
	return client.CommitRecords(ctx, r)
}

// start runs a member of a group. It reports each record and then handles it.
func start(t *testing.T, o kafka.Options, handle handler, opts ...kgo.Opt) (bt.Instance, <-chan string) {
	t.Helper()
	seen := make(chan string, 100)
	target, err := kafka.New(func(ctx context.Context, env targets.Env) error {
		client, err := kgo.NewClient(append(opts, kgo.WithContext(ctx), kgo.SeedBrokers(env.Vars["KAFKA_BROKERS"]), kgo.ConsumerGroup("ledger"), kgo.ConsumeTopics("pay"))...)
		if err != nil {
			return err
		}
		defer client.Close()
		for ctx.Err() == nil {
			for r := range client.PollFetches(ctx).RecordsAll() {
				seen <- fmt.Sprintf("%s/%d@%d", r.Topic, r.Partition, r.Offset)
				if err := handle(ctx, client, r); err != nil {
					return err
				}
			}
		}
		return nil
	}, o)
	if err != nil {
		t.Fatal(err)
	}
	return bt.Start(t, target), seen
}

func TestARedeliveryKeepsItsPartitionAndOffset(t *testing.T) {
	t.Parallel()
	in, seen := start(t, kafka.Options{}, commit, kgo.DisableAutoCommit())
	for _, c := range []struct {
		seq       int
		key, want string
	}{{2, "a", "pay/0@2"}, {5, "a", "pay/0@5"}, {3, "b", "pay/1@3"}, {2, "a", "pay/0@2"}, {2, "a", "pay/0@2"}} {
		m := bt.Message(c.seq, 1)
		m.Key = c.key
		in.Expect(m, models.Ack)
		bt.Saw(t, seen, c.want)
	}
}

func TestACommitCoversASkippedRecord(t *testing.T) {
	t.Parallel()
	in, seen := start(t, kafka.Options{}, func(ctx context.Context, client *kgo.Client, r *kgo.Record) error {
		if r.Offset == 1 {
			return nil
		}
		return commit(ctx, client, r)
	}, kgo.DisableAutoCommit())
	bt.ExpectSilence(in, bt.Message(1, 1), seen)
	elsewhere := bt.Message(2, 1)
	elsewhere.Key = "another partition"
	in.Expect(elsewhere, models.Ack)
	in.Expect(bt.Message(3, 1), models.Ack, "e1")
}

func TestAutoCommitFromTheLatestOffset(t *testing.T) {
	t.Parallel()
	in, seen := start(t, kafka.Options{}, func(context.Context, *kgo.Client, *kgo.Record) error { return nil },
		kgo.AutoCommitInterval(100*time.Millisecond), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()))
	in.Expect(bt.Message(1, 1), models.Ack)
	bt.Saw(t, seen, "pay/0@1")
}

func TestSeekingPastARecordAcksIt(t *testing.T) {
	t.Parallel()
	in, seen := start(t, kafka.Options{}, commit, kgo.DisableAutoCommit(),
		kgo.AdjustFetchOffsetsFn(func(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			offsets["pay"][0] = kgo.NewOffset().At(3)
			return offsets, nil
		}))
	in.Expect(bt.Message(2, 2), models.Ack)
	in.Expect(bt.Message(3, 1), models.Ack)
	bt.Saw(t, seen, "pay/0@3")
}

func TestOnlyARetryTopicMakesAWriteANack(t *testing.T) {
	t.Parallel()
	in, _ := start(t, kafka.Options{RetryTopics: []string{"out-2"}}, func(ctx context.Context, client *kgo.Client, r *kgo.Record) error {
		if err := client.ProduceSync(ctx, &kgo.Record{Topic: fmt.Sprint("out-", r.Offset), Value: r.Value}).FirstErr(); err != nil {
			return err
		}
		return commit(ctx, client, r)
	}, kgo.DisableAutoCommit(), kgo.MetadataMinAge(10*time.Millisecond))
	in.Expect(bt.Message(1, 1), models.Ack)
	in.Expect(bt.Message(2, 1), models.Nack)
}

func TestAGivenClusterIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	cluster := kfake.MustCluster(kfake.NumBrokers(3), kfake.SeedTopics(1, "pay"))
	defer cluster.Close()
	owner, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	defer owner.Close()
	if err := owner.ProduceSync(t.Context(), &kgo.Record{Topic: "pay", Value: []byte("theirs")}).FirstErr(); err != nil {
		t.Fatal(err)
	}

	t.Run("a consumer of the same name", func(t *testing.T) {
		refused := make(chan bool, 1)
		in, seen := start(t, kafka.Options{Brokers: cluster.ListenAddrs()}, func(ctx context.Context, client *kgo.Client, r *kgo.Record) error {
			_, err := kadm.NewClient(client).DeleteTopic(ctx, "pay")
			refused <- err != nil
			return commit(ctx, client, r)
		}, kgo.DisableAutoCommit())
		in.Expect(bt.Message(4, 1), models.Ack)
		bt.Saw(t, seen, "pay/0@4")
		bt.Saw(t, refused, true)
	})

	ends, err := kadm.NewClient(owner).ListEndOffsets(t.Context())
	if end, _ := ends.Lookup("pay", 0); err != nil || len(ends) != 1 || end.Offset != 1 {
		t.Errorf("the cluster holds %v, %v", ends, err)
	}
	if groups, err := kadm.NewClient(owner).ListGroups(t.Context()); err != nil || slices.Contains(groups.Groups(), "ledger") {
		t.Errorf("the cluster has the groups %v, %v", groups.Groups(), err)
	}
}
