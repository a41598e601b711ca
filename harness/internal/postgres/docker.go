package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/redeliver/redeliver/internal/container"
)

const defaultImage = "postgres:18-alpine"

func startDocker(ctx context.Context, durable bool) (*cluster, error) {
	password := rand.Text()
	box, err := container.Start(ctx, container.Spec{
		Image:   cmp.Or(os.Getenv("REDELIVER_POSTGRES_IMAGE"), defaultImage),
		Port:    "5432",
		Command: append([]string{"postgres"}, settings(durable)...),
		Env:     map[string]string{"POSTGRES_PASSWORD": password, "PGDATA": "/redeliver/data", "POSTGRES_INITDB_ARGS": "--no-sync"},
		Memory:  "/redeliver",
	})
	if err != nil {
		return nil, err
	}
	c, err := ownCluster(box.Addr, password)
	if err == nil {
		c.stop, c.exited = box.Remove, box.Exited
		err = c.await(ctx) // the image's first, temporary server does not listen on TCP
	}
	if err != nil {
		return nil, errors.Join(err, box.Remove())
	}
	if durable {
		c.crash = func(ctx context.Context) error { return crashInside(ctx, c, box) }
	}
	return c, nil
}

// crashInside kills a backend, upon which Postgres aborts all the others and
// recovers from its log. Killing the container would lose the port and the data.
func crashInside(ctx context.Context, c *cluster, box *container.Container) error {
	var conns [2]*pgconn.PgConn
	for i := range conns {
		conn, err := pgconn.ConnectConfig(ctx, c.config.Copy())
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		conns[i] = conn
	}
	victim, witness := conns[0], conns[1]
	if err := box.Exec(ctx, "sh", "-c", fmt.Sprint("kill -s KILL ", victim.PID())); err != nil {
		return err
	}
	_ = witness.WaitForNotification(ctx) // returns when the server has noticed
	return c.await(ctx)
}
