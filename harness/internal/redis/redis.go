// Package redis runs a throwaway Redis for consumers that keep locks or marks in one.
package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	redigo "github.com/gomodule/redigo/redis"
)

// A Server listens on loopback and saves nothing. It is safe for concurrent use.
type Server struct {
	addr, password string
	admin          *redigo.Pool
	stop           func() error
}

// Open starts an installed redis-server or valkey-server, or else a container.
func Open(ctx context.Context) (*Server, error) {
	s := &Server{password: rand.Text()}
	s.admin = &redigo.Pool{MaxIdle: 1, DialContext: func(ctx context.Context) (redigo.Conn, error) {
		return redigo.DialContext(ctx, "tcp", s.addr, redigo.DialPassword(s.password), redigo.DialReadTimeout(10*time.Second))
	}}
	if local := s.startInstalled(ctx); local != nil {
		if docker := s.startContainer(ctx); docker != nil {
			return nil, fmt.Errorf("no Redis server could be started:\n  local: %w\n  docker: %w\n"+
				"Install Redis or Valkey (apt install redis-server, dnf install valkey, brew install redis) or Docker", local, docker)
		}
	}
	s.stop = sync.OnceValue(s.stop)
	return s, nil
}

// Addr is the server's host and port.
func (s *Server) Addr() string { return s.addr }

// Password is that of the default user.
func (s *Server) Password() string { return s.password }

// Flush deletes every key.
func (s *Server) Flush(ctx context.Context) error { return s.do(ctx, "FLUSHALL") }

// ageScript relies on PEXPIRE deleting a key whose time is not positive.
const ageScript = `
for db = 0, 15 do
	redis.call('SELECT', db)
	for _, key in ipairs(redis.call('KEYS', '*')) do
		local left = redis.call('PTTL', key)
		if left >= 0 then
			redis.call('PEXPIRE', key, string.format('%.0f', left - ARGV[1]))
		end
	end
end`

// Age takes d off every key's time to live, and deletes the keys that run out.
func (s *Server) Age(ctx context.Context, d time.Duration) error {
	return s.do(ctx, "EVAL", ageScript, 0, d.Milliseconds())
}

// Close stops the server.
func (s *Server) Close() error { return errors.Join(s.admin.Close(), s.stop()) }

func (s *Server) do(ctx context.Context, command string, args ...any) error {
	conn, err := s.admin.GetContext(ctx)
	if err == nil {
		defer conn.Close()
		_, err = redigo.DoContext(conn, ctx, command, args...)
	}
	if err != nil {
		return fmt.Errorf("%s on the scratch Redis: %w", command, err)
	}
	return nil
}
