// Kafka credits payments from a topic.
//
//	kafka correct|no-guard|commit-first|skip-errors
package main

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/redeliver/redeliver/examples/queues/go/payment"
)

func main() { log.Fatal(run(context.Background(), os.Args[1])) }

// run ends at the first error, so that the next start resumes from the last commit.
func run(ctx context.Context, mode string) error {
	db, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(os.Getenv("KAFKA_BROKERS"), ",")...),
		kgo.ConsumerGroup("ledger"), kgo.ConsumeTopics("payments"), kgo.DisableAutoCommit())
	if err != nil {
		return err
	}
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if err := handle(ctx, db, client, record, mode); err != nil {
				return err
			}
		}
	}
}

func handle(ctx context.Context, db *pgxpool.Pool, client *kgo.Client, record *kgo.Record, mode string) error {
	if mode == "commit-first" {
		if err := client.CommitRecords(ctx, record); err != nil {
			return err
		}
		return payment.Apply(ctx, db, record.Value, true)
	}
	err := payment.Apply(ctx, db, record.Value, mode != "no-guard")
	switch {
	case err == nil:
		return client.CommitRecords(ctx, record)
	case mode == "skip-errors":
		log.Print(err) // not committed now, but the next record's commit covers it
		return nil
	default:
		return err
	}
}
