package postgres

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/redeliver/redeliver/internal/loopback"
)

const (
	superuser      = "postgres"
	connectTimeout = 15 * time.Second
)

// A cluster is a running server: how to reach it and, if we started it, how to end it.
type cluster struct {
	// way is docker, local or embedded, or empty for a given URL.
	way    string
	url    string
	config *pgconn.Config

	// private is set when stop deletes the server, and every database with it.
	private bool
	stop    func() error
	// exited returns why a server of ours is no longer running, or nil.
	exited func(context.Context) error
	// distress hears only from installed binaries.
	distress *distress
	// inUse counts the databases of all runs of this process that share the server.
	inUse *atomic.Int64
	// crash is nil unless the server is durable. It returns once the server is ready again.
	crash func(context.Context) error
}

func given(spec string) (*cluster, error) {
	config, err := pgconn.ParseConfig(spec)
	if err != nil {
		var parse *pgconn.ParseConfigError
		if errors.As(err, &parse) {
			parse.ConnString = "postgres://..." // pgconn cannot always find the password in a broken URL
		}
		return nil, err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	return &cluster{url: spec, config: config, distress: new(distress), inUse: new(atomic.Int64), stop: func() error { return nil }}, nil
}

// ownCluster describes a server of ours. The user's PG* variables are meant for other servers.
func ownCluster(addr, password string) (*cluster, error) {
	u := url.URL{Scheme: "postgres", User: url.UserPassword(superuser, password), Host: addr, Path: "/postgres", RawQuery: "sslmode=disable"}
	c, err := given(u.String())
	if err != nil {
		return nil, err
	}
	clear(c.config.RuntimeParams)
	c.config.ValidateConnect = nil
	return c, nil
}

// urlOf returns the server's URL with another database in it. It works on the
// text, since net/url does not take every list of hosts that libpq does.
func (c *cluster) urlOf(database string) string {
	parts := urlParts.FindStringSubmatch(c.url)
	result, separator := parts[1]+"/"+database, "?"
	for pair := range strings.SplitSeq(parts[2], "&") {
		key, _, _ := strings.Cut(pair, "=")
		if key, _ = url.PathUnescape(key); key != "" && key != "dbname" && key != "database" {
			result += separator + pair
			separator = "&"
		}
	}
	return result
}

// urlParts captures what comes before the database's name, and the query.
var urlParts = regexp.MustCompile(`(?s)^(\w+://(?:[^@/]*@)?[^/?]*)[^?]*\??(.*)$`)

// await returns once the server takes connections, or has exited.
func (c *cluster) await(ctx context.Context) error {
	return loopback.Await(ctx, func(ctx context.Context) error {
		conn, err := pgconn.ConnectConfig(ctx, c.config.Copy())
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	}, c.exited)
}

// settings returns the arguments for a server of ours. None changes what SQL means.
func settings(durable bool, more ...string) (args []string) {
	list := []string{
		"max_connections=500", "shared_buffers=128MB", "jit=off", "timezone=UTC",
		"wal_level=minimal", "max_wal_senders=0", "min_wal_size=32MB", "max_wal_size=128MB",
		// Failed statements and cut connections are the daily work here.
		"log_min_messages=fatal", "log_min_error_statement=panic", "lc_messages=C",
	}
	if !durable {
		list = append(list, "fsync=off", "full_page_writes=off", "wal_init_zero=off")
	}
	for _, setting := range append(list, more...) {
		args = append(args, "-c", setting)
	}
	return args
}
