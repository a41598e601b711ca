package redis_test

import (
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/redeliver/redeliver/harness/internal/redis"
	"github.com/redeliver/redeliver/internal/testenv"
)

func TestInstalled(t *testing.T) {
	testenv.Program(t, "redis-server")
	check(t)
}

func TestDocker(t *testing.T) {
	testenv.Docker(t)
	t.Setenv("PATH", "")
	check(t)
}

func check(t *testing.T) {
	ctx := t.Context()
	s, err := redis.Open(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	dial := func(password string, db int) *goredis.Client {
		client := goredis.NewClient(&goredis.Options{Addr: s.Addr(), Password: password, DB: db, MaxRetries: -1, DialerRetries: 1})
		t.Cleanup(func() { client.Close() })
		return client
	}
	if !strings.HasPrefix(s.Addr(), "127.0.0.1:") || dial("", 0).Ping(ctx).Err() == nil {
		t.Errorf("the server at %s is open to others", s.Addr())
	}

	const century = 100 * 365 * 24 * time.Hour
	clients := []*goredis.Client{dial(s.Password(), 0), dial(s.Password(), 15)}
	for _, c := range clients {
		c.Set(ctx, "short", 1, time.Hour)
		c.Set(ctx, "long", 1, century)
		c.Set(ctx, "lasting", 1, 0)
	}
	if err := s.Age(ctx, 48*time.Hour); err != nil {
		t.Fatal(err)
	}
	for _, c := range clients {
		aged := century - c.TTL(ctx, "long").Val()
		if c.Exists(ctx, "short").Val() != 0 || c.TTL(ctx, "lasting").Val() != -1 || aged.Round(time.Hour) != 48*time.Hour {
			t.Errorf("db %d has %v, aged by %v", c.Options().DB, c.Keys(ctx, "*").Val(), aged)
		}
	}

	if err := s.Flush(ctx); err != nil || clients[0].DBSize(ctx).Val()+clients[1].DBSize(ctx).Val() != 0 {
		t.Errorf("keys outlived Flush: %v", err)
	}
	if err := s.Close(); err != nil || clients[0].Ping(ctx).Err() == nil {
		t.Errorf("the server outlived Close: %v", err)
	}
}
