package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/inproc"
)

// A service is one instance of a consumer that needs more than a database.
type service struct {
	db   *pgxpool.Pool
	log  *slog.Logger
	http *http.Client
	vars map[string]string
}

// A round is one turn of a worker. It returns pgx.ErrNoRows when it found nothing to do.
type round func(ctx context.Context, s *service) error

const pollInterval = 4 * time.Millisecond

// serving attaches a handler, and runs each worker for as long as the instance lives.
func serving[E any](handle func(context.Context, *service, E) error, workers ...round) targets.Target {
	return inproc.New(func(ctx context.Context, env targets.Env) (inproc.Handler[E], error) {
		db, err := inproc.Pool(ctx, env)
		if err != nil {
			return nil, err
		}
		s := &service{db: db, vars: env.Vars, log: slog.New(slog.NewTextHandler(env.Log, nil)), http: &http.Client{Transport: &http.Transport{}}}
		context.AfterFunc(ctx, s.http.CloseIdleConnections)
		for _, worker := range workers {
			go s.poll(ctx, worker)
		}
		return func(ctx context.Context, e E) (any, error) { return nil, handle(ctx, s, e) }, nil
	})
}

func (s *service) poll(ctx context.Context, worker round) {
	for ctx.Err() == nil {
		err := worker(ctx, s)
		if err == nil {
			continue
		}
		if !errors.Is(err, pgx.ErrNoRows) && ctx.Err() == nil {
			s.log.Error("worker", "err", err)
		}
		time.Sleep(pollInterval)
	}
}

// post sends JSON to the URL in a variable, under an idempotency key if one is
// given, and returns the id in the reply.
func (s *service) post(ctx context.Context, urlVar, key string, body any) (id string, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return "", err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.vars[urlVar], bytes.NewReader(data))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/json")
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	resp, err := s.http.Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode/100 != 2 {
		return "", fmt.Errorf("%s answered %s", urlVar, resp.Status)
	}
	var reply message
	err = json.NewDecoder(resp.Body).Decode(&reply)
	return reply.ID, err
}
