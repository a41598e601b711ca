// Package sqlqueue attaches the workers of a job queue that lives in PostgreSQL.
// A delivery only enqueues. Claiming, retrying and rescuing a job are the
// queue's own work, and every step of it is open to faults.
package sqlqueue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/redeliver/redeliver/internal/proc"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/internal/broker"
)

// Enqueue adds one job. Its SQL is neither scheduled nor faulted.
type Enqueue func(ctx context.Context, databaseURL string, event models.Event) error

// Statement returns the Enqueue that runs one SQL statement. In it @id, @key and
// @body are parameters that hold the event's.
func Statement(sql string) (Enqueue, error) {
	_, args, err := parameters(models.Event{}).RewriteQuery(context.Background(), nil, sql, nil)
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(args, nil):
		return nil, errors.New("the statement has a parameter other than @id, @key and @body")
	case len(args) == 0:
		return nil, errors.New("the statement must use @id, @key or @body")
	}
	return func(ctx context.Context, databaseURL string, event models.Event) error {
		conn, err := pgx.Connect(ctx, databaseURL)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close(ctx) }()
		_, err = conn.Exec(ctx, sql, parameters(event))
		return err
	}, nil
}

// Command returns the Enqueue that runs a program, such as a command.Spec's Run.
// It gets the event in EVENT_ID, EVENT_KEY and EVENT_BODY.
func Command(run func(ctx context.Context, env targets.Env) error) Enqueue {
	return func(ctx context.Context, databaseURL string, event models.Event) error {
		var output proc.Tail
		vars := map[string]string{"EVENT_ID": event.ID, "EVENT_KEY": event.Key, "EVENT_BODY": string(event.Body)}
		if err := run(ctx, targets.Env{DatabaseURL: databaseURL, Vars: vars, Log: &output}); err != nil {
			return fmt.Errorf("%w: %s", err, &output)
		}
		return nil
	}
}

func parameters(e models.Event) pgx.NamedArgs {
	return pgx.NamedArgs{"id": e.ID, "key": e.Key, "body": string(e.Body)}
}

// New returns a target whose instances each run worker until its ctx ends. Set
// Rules.Settled to say when the queue has drained, and leave the queue's own
// tables out with Rules.Ignore.
func New(worker func(ctx context.Context, env targets.Env) error, enqueue Enqueue) targets.Target {
	return target{worker: worker, enqueue: enqueue}
}

type target struct {
	worker  broker.Consumer
	enqueue Enqueue
}

func (target) Traits() targets.Traits {
	return targets.Traits{
		Queue: true, Background: true, Fresh: true, NoHandshake: true,
		NotObserved: []string{"an event that is enqueued twice: only the queue's own redeliveries are tried"},
	}
}

func (t target) Start(ctx context.Context, env targets.Env) (targets.Instance, error) {
	direct := env.DirectURL
	env.DatabaseURL, env.DirectURL = env.WorkerURL, ""
	return instance{Run: broker.Start(ctx, t.worker, env), enqueue: t.enqueue, url: direct}, nil
}

type instance struct {
	*broker.Run
	enqueue Enqueue
	url     string
}

func (in instance) Deliver(ctx context.Context, batch []models.Message) ([]models.Answer, error) {
	answers := make([]models.Answer, len(batch))
	for i, m := range batch {
		answers[i].Outcome = models.Ack
		if err := in.enqueue(ctx, in.url, m.Event); err != nil {
			answers[i] = models.Answer{Outcome: models.Nack, Detail: fmt.Sprintf("enqueueing event %s: %v", m.ID, err)}
		}
	}
	return answers, nil
}
