// Package gate stands between a consumer and Postgres. It frames the wire
// protocol into steps, asks a scheduler about each, and makes the cuts on the
// connection's own Toxiproxy link.
//
// The gate logs in to the server itself, so TLS and SCRAM end here and the
// consumer never sees the server's password. Each instance gets a password of
// its own, which is also how its connections are told from the others'.
package gate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/redeliver/redeliver/faults"
)

// A Gate is the loopback port in front of one database.
type Gate struct {
	listener   net.Listener
	backends   *backends
	admin      *admin
	statements *statements
	serving    sync.WaitGroup
	trouble    atomic.Pointer[error]

	mu       sync.Mutex
	logins   map[string]login    // by password
	sessions map[uint32]*session // by cancel key
}

// Open starts a gate to the database of config.
func Open(ctx context.Context, config *pgconn.Config) (*Gate, error) {
	admin, err := connectAdmin(ctx, config)
	if err != nil {
		return nil, err
	}
	writers, err := admin.writers(ctx)
	if err != nil {
		return nil, errors.Join(err, admin.close())
	}
	listener, err := (&net.ListenConfig{KeepAlive: -1}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, admin.close())
	}
	g := &Gate{
		listener: listener, admin: admin, backends: newBackends(config), statements: newStatements(writers),
		logins: map[string]login{}, sessions: map[uint32]*session{},
	}
	g.serving.Go(g.accept)
	return g, nil
}

func (g *Gate) accept() {
	for {
		conn, err := g.listener.Accept()
		if err != nil {
			if !errors.Is(err, net.ErrClosed) {
				g.fail(fmt.Errorf("the gate could not accept a connection: %w", err))
			}
			return
		}
		g.serving.Go(func() { g.serve(conn) })
	}
}

// Close ends the gate. Close its doors first.
func (g *Gate) Close() error {
	err := g.listener.Close()
	g.serving.Wait()
	g.backends.drop()
	return errors.Join(err, g.admin.close())
}

// Refresh drops the backends that are kept for reuse, so that the next connections get new ones.
func (g *Gate) Refresh() { g.backends.drop() }

// Trouble returns, once, the first failure that was the harness's or the
// server's and not the consumer's. A trial that met one proves nothing.
func (g *Gate) Trouble() error {
	if err := g.trouble.Swap(nil); err != nil {
		return *err
	}
	return nil
}

func (g *Gate) fail(err error) { g.trouble.CompareAndSwap(nil, &err) }

// Blockers returns the backends that pid is waiting for.
func (g *Gate) Blockers(ctx context.Context, pid uint32) ([]uint32, error) {
	return g.admin.blockers(ctx, pid)
}

// A Door holds the connections of one instance.
type Door struct {
	gate    *Gate
	serving sync.WaitGroup
	used    atomic.Bool
	// sessions is guarded by gate.mu, and nil once the door is closed.
	sessions map[*session]bool
}

type login struct {
	door      *Door
	scheduler faults.Scheduler
}

// Door opens a door.
func (g *Gate) Door() *Door { return &Door{gate: g, sessions: map[*session]bool{}} }

// URL returns a database URL whose steps go to s. With a nil s they pass unasked.
func (d *Door) URL(s faults.Scheduler) string {
	g, password := d.gate, rand.Text()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.logins[password] = login{d, s}
	u := url.URL{
		Scheme: "postgresql", User: url.UserPassword(g.backends.config.User, password),
		Host: g.listener.Addr().String(), Path: g.backends.config.Database, RawQuery: "sslmode=disable",
	}
	return u.String()
}

// Used reports whether anything has connected.
func (d *Door) Used() bool { return d.used.Load() }

// Holding reports whether a connection holds a transaction or a session lock.
func (d *Door) Holding() bool { return len(d.holders(nil)) > 0 }

// Has reports whether one of the backends serves a connection that holds something.
func (d *Door) Has(pids []uint32) bool {
	return slices.ContainsFunc(d.holders(nil), func(s *session) bool { return slices.Contains(pids, s.PID()) })
}

func (d *Door) holders(except *session) (found []*session) {
	d.gate.mu.Lock()
	defer d.gate.mu.Unlock()
	for s := range d.sessions {
		if s != except && s.holding.Load() {
			found = append(found, s)
		}
	}
	return found
}

// Close cuts every connection, refuses new ones, and returns once their locks
// are free. The door's schedulers must have stopped blocking.
func (d *Door) Close() {
	g := d.gate
	g.mu.Lock()
	sessions := d.sessions
	d.sessions = nil
	for password, l := range g.logins {
		if l.door == d {
			delete(g.logins, password)
		}
	}
	g.mu.Unlock()
	for s := range sessions {
		s.abort()
	}
	d.serving.Wait()
}
