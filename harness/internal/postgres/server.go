package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"
)

// oldest is the first version with DROP DATABASE ... WITH (FORCE).
const oldest = 13_00_00

// A Server is one run's use of a PostgreSQL server. It is safe for concurrent use.
type Server struct {
	cluster      *cluster
	admin        *pgxpool.Pool
	claim        *claim
	version      string
	number, room int
	close        func() error

	mu        sync.Mutex
	made      int
	databases map[string]*Database
}

// connect takes c over, and stops it on failure.
func connect(ctx context.Context, c *cluster) (*Server, error) {
	s := &Server{cluster: c, databases: map[string]*Database{}}
	var err error
	if s.claim, err = newClaim(ctx, c.config); err != nil {
		return nil, errors.Join(fmt.Errorf("connect to PostgreSQL: %w", err), c.stop())
	}
	if s.admin, err = adminPool(c); err != nil {
		s.claim.release()
		return nil, errors.Join(err, c.stop())
	}
	s.close = sync.OnceValue(s.shutDown)
	if err := s.inspect(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.sweep(ctx)
	return s, nil
}

func adminPool(c *cluster) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(c.url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = 4
	config.ConnConfig.Config = *c.config.Copy()
	// A cancelled CREATE DATABASE must be over before Close looks for what to drop.
	config.ConnConfig.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: 3 * time.Second}
	}
	return pgxpool.NewWithConfig(context.Background(), config)
}

// inspect learns the server's version and room, and refuses one that cannot do the job.
func (s *Server) inspect(ctx context.Context) error {
	var mayCreate, standby bool
	err := s.admin.QueryRow(ctx, `
		SELECT current_setting('server_version'), current_setting('server_version_num')::int,
		       rolsuper OR rolcreatedb, pg_is_in_recovery(),
		       least(current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
		               - (SELECT count(datid) FROM pg_stat_activity),
		             CASE WHEN NOT rolsuper THEN nullif(rolconnlimit, -1) END)
		FROM pg_roles WHERE rolname = current_user`).Scan(&s.version, &s.number, &mayCreate, &standby, &s.room)
	s.version, _, _ = strings.Cut(s.version, " ")
	switch {
	case err != nil:
		return fmt.Errorf("inspect the PostgreSQL server: %w", err)
	case s.number < oldest:
		return fmt.Errorf("%v is too old: redeliver needs version %d or later", s, oldest/1_00_00)
	case standby:
		return fmt.Errorf("%v is a read-only standby", s)
	case !mayCreate:
		return fmt.Errorf("%v: redeliver works in databases of its own, and the role may not create any; run ALTER ROLE %q CREATEDB", s, s.cluster.config.User)
	}
	return nil
}

// String gives the version and how the server was found, without credentials.
func (s *Server) String() string {
	where := s.cluster.way
	if !s.Owned() {
		_, where = pgconn.NetworkAddress(s.cluster.config.Host, s.cluster.config.Port)
	}
	return fmt.Sprintf("PostgreSQL %s (%s)", s.version, where)
}

// URL is a spec that opens the same server. It holds the password.
func (s *Server) URL() string { return s.cluster.url }

// Owned reports whether redeliver started the server.
func (s *Server) Owned() bool { return s.cluster.way != "" }

// MaxConnections is how many more connections the server would take when it was opened.
func (s *Server) MaxConnections() int { return s.room }

// Ping returns an error if the server does not answer.
func (s *Server) Ping(ctx context.Context) error {
	if s.admin.Ping(ctx) == nil {
		return nil
	}
	s.admin.Reset() // only the pooled connections may be dead
	return s.admin.Ping(ctx)
}

// Durable reports whether the server can be crashed.
func (s *Server) Durable() bool { return s.cluster.crash != nil }

// Crash kills a server from OpenDurable, and returns once it has recovered at
// the same address. All connections are lost.
func (s *Server) Crash(ctx context.Context) error {
	if s.cluster.crash == nil {
		return errors.New("only a server that was opened as durable can be crashed")
	}
	if err := s.cluster.crash(ctx); err != nil {
		return fmt.Errorf("restart PostgreSQL: %w", err)
	}
	s.admin.Reset()
	return nil
}

// Close drops the databases that s made, and stops a server that was started for s alone.
func (s *Server) Close() error { return s.close() }

func (s *Server) shutDown() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	s.mu.Lock()
	left := slices.Collect(maps.Values(s.databases))
	s.mu.Unlock()

	var err error
	if len(left) > 0 && !s.cluster.private {
		if err = s.Ping(ctx); err == nil {
			for _, d := range left {
				err = errors.Join(err, d.Drop(ctx))
			}
		}
	}
	s.admin.Close()
	s.claim.release()
	return errors.Join(err, s.cluster.stop())
}
