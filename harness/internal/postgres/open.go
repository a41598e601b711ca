// Package postgres finds or starts a PostgreSQL server and makes throwaway
// databases on it. It never writes to or drops a database that redeliver did not make.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

// Open connects to the server that spec names: a URL, "docker", "local" or
// "embedded". An empty spec means REDELIVER_POSTGRES, or else the first of those
// three that works. ctx bounds the opening only.
func Open(ctx context.Context, spec string) (*Server, error) {
	return open(ctx, spec, func(way string) (*cluster, error) { return start(ctx, way, false) })
}

// Shared is like Open, but callers in one process use one started server. Each
// has its own databases, and Close drops those alone.
func Shared(ctx context.Context, spec string) (*Server, error) {
	return open(ctx, spec, func(way string) (*cluster, error) { return shared.borrow(ctx, way) })
}

// OpenDurable starts a server that keeps what it committed through a Crash. It
// refuses a URL in spec and passes over one in REDELIVER_POSTGRES, since that
// server is not ours to crash.
func OpenDurable(ctx context.Context, spec string) (*Server, error) {
	if isURL(spec) {
		return nil, errors.New("only a server that redeliver starts can be restarted: use docker, local or embedded, not a URL")
	}
	if spec = resolve(spec); isURL(spec) {
		spec = ""
	}
	c, err := start(ctx, spec, true)
	if err != nil {
		return nil, err
	}
	return connect(ctx, c)
}

func open(ctx context.Context, spec string, own func(way string) (*cluster, error)) (*Server, error) {
	get := own
	if spec = resolve(spec); isURL(spec) {
		get = given
	}
	c, err := get(spec)
	if err != nil {
		return nil, err
	}
	return connect(ctx, c)
}

func resolve(spec string) string {
	return strings.TrimSpace(cmp.Or(spec, os.Getenv("REDELIVER_POSTGRES")))
}

func isURL(spec string) bool {
	return strings.HasPrefix(spec, "postgres://") || strings.HasPrefix(spec, "postgresql://")
}

// start starts a server in the given way, or in the first that works.
func start(ctx context.Context, way string, durable bool) (*cluster, error) {
	ways := []struct {
		name  string
		start func(context.Context, bool) (*cluster, error)
	}{{"docker", startDocker}, {"local", startLocal}, {"embedded", startEmbedded}}

	var causes string
	for _, w := range ways {
		if way != "" && !strings.EqualFold(way, w.name) {
			continue
		}
		c, err := w.start(ctx, durable)
		if err == nil {
			c.way, c.private = w.name, true
			return c, nil
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("start PostgreSQL: %w", ctx.Err())
		}
		causes += fmt.Sprintf("\n  %s: %v", w.name, err)
	}
	if causes == "" {
		// The spec is not repeated: a mistyped URL holds a password.
		return nil, errors.New("--postgres and REDELIVER_POSTGRES take a postgres:// URL, docker, local or embedded")
	}
	return nil, fmt.Errorf("no PostgreSQL server could be started:%s\n"+
		"Install PostgreSQL (apt install postgresql, dnf install postgresql-server, brew install postgresql) or Docker, "+
		"or give a server's URL with --postgres or REDELIVER_POSTGRES", causes)
}
