// River credits payments from a River queue, completing each job in the
// transaction that does its work.
//
//	river migrate|unfenced|fenced
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/redeliver/redeliver/examples/queues/go/payment"
)

// lease is short, but long enough for an undisturbed job on a busy machine.
const lease = time.Second

var errRescued = errors.New("the job has passed to another attempt")

type args struct{ payment.Payment }

func (args) Kind() string { return "payment" }

type worker struct {
	river.WorkerDefaults[args]
	db     *pgxpool.Pool
	fenced bool
}

// Work ignores its deadline, as any worker does while its process is paused.
func (w *worker) Work(ctx context.Context, job *river.Job[args]) error {
	ctx = context.WithoutCancel(ctx)
	return pgx.BeginFunc(ctx, w.db, func(tx pgx.Tx) error {
		if w.fenced {
			// JobCompleteTx returns no error for a job that has been rescued and run again.
			mine, err := tx.Exec(ctx, "SELECT FROM river_job WHERE id = $1 AND attempt = $2 AND state = 'running' FOR UPDATE", job.ID, job.Attempt)
			if err != nil {
				return err
			} else if mine.RowsAffected() == 0 {
				return errRescued
			}
		}
		if err := job.Args.Credit(ctx, tx); err != nil {
			return err
		}
		_, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)
		return err
	})
}

func (*worker) NextRetry(*river.Job[args]) time.Time { return time.Now().Add(10 * time.Millisecond) }

func main() {
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, mode string) error {
	db, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	if mode == "migrate" {
		migrator, err := rivermigrate.New(riverpgxv5.New(db), nil)
		if err == nil {
			_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		}
		return err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, &worker{db: db, fenced: mode == "fenced"})
	client, err := river.NewClient(riverpgxv5.New(db), &river.Config{
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 4}}, Workers: workers,
		JobTimeout: lease, RescueStuckJobsAfter: lease,
		FetchCooldown: 5 * time.Millisecond, FetchPollInterval: 20 * time.Millisecond,
		TestOnly: true, // maintenance starts without a random pause
	})
	if err != nil {
		return err
	}
	if err := client.Start(ctx); err != nil {
		return err
	}
	hurry(ctx, db, client)
	return nil
}

// hurry is for the check alone. River looks for stuck jobs every 30 seconds, and
// also whenever a leader is elected, so this calls an election when one is stuck.
func hurry(ctx context.Context, db *pgxpool.Pool, client *river.Client[pgx.Tx]) {
	for range time.Tick(lease / 3) {
		stuck, err := db.Exec(ctx, "SELECT FROM river_job WHERE state IN ('running', 'retryable') AND attempted_at < now() - $1::interval", lease)
		if err == nil && stuck.RowsAffected() > 0 {
			err = client.Notify().RequestResign(ctx)
		}
		if err != nil {
			log.Print(err)
		}
	}
}
