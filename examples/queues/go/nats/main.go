// Nats credits payments from a JetStream stream.
//
//	nats correct|no-guard|ack-first
package main

import (
	"context"
	"log"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/redeliver/redeliver/examples/queues/go/payment"
)

func main() { log.Fatal(run(context.Background(), os.Args[1])) }

func run(ctx context.Context, mode string) error {
	db, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	messages, err := subscribe(ctx)
	for err == nil {
		var msg jetstream.Msg
		if msg, err = messages.Next(); err == nil {
			err = handle(ctx, db, msg, mode)
		}
	}
	return err
}

func subscribe(ctx context.Context) (jetstream.MessagesContext, error) {
	conn, err := nats.Connect(os.Getenv("NATS_URL"))
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	consumer, err := js.CreateOrUpdateConsumer(ctx, "PAYMENTS", jetstream.ConsumerConfig{Durable: "ledger"})
	if err != nil {
		return nil, err
	}
	return consumer.Messages()
}

func handle(ctx context.Context, db *pgxpool.Pool, msg jetstream.Msg, mode string) error {
	if mode == "ack-first" {
		if err := msg.DoubleAck(ctx); err != nil {
			return err
		}
		return payment.Apply(ctx, db, msg.Data(), true)
	}
	if err := payment.Apply(ctx, db, msg.Data(), mode != "no-guard"); err != nil {
		log.Print(err)
		return msg.Nak()
	}
	return msg.Ack()
}
