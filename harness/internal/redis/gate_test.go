package redis_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/faults/redisgate"
	"github.com/redeliver/redeliver/harness/internal/redis"
	"github.com/redeliver/redeliver/internal/scripted"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
)

// These are the tests of faults/redisgate, which cannot import the server that they need.

type rig struct {
	*scripted.Scheduler
	gate           *redisgate.Gate
	client, direct *goredis.Client
}

func inBothProtocols(t *testing.T, test func(*testing.T, rig)) {
	testenv.Program(t, "redis-server")
	for _, protocol := range []int{2, 3} {
		t.Run(fmt.Sprint("RESP", protocol), func(t *testing.T) {
			t.Parallel()
			server, err := redis.Open(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			defer server.Close()
			r := rig{Scheduler: &scripted.Scheduler{}}
			if r.gate, err = redisgate.Listen(server.Addr(), server.Password(), r.Scheduler); err != nil {
				t.Fatal(err)
			}
			defer r.gate.Close()
			options, err := goredis.ParseURL(fmt.Sprint(r.gate.URL(), "?max_retries=-1&read_timeout=60s&write_timeout=60s&protocol=", protocol))
			if err != nil {
				t.Fatal(err)
			}
			r.client = goredis.NewClient(options)
			defer r.client.Close()
			r.direct = goredis.NewClient(&goredis.Options{Addr: server.Addr(), Password: server.Password()})
			defer r.direct.Close()
			test(t, r)
		})
	}
}

// want checks the steps since the last call, each as "fingerprint → result rows wrote".
func (r rig) want(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, s := range r.Take() {
		code, _, _ := strings.Cut(s.Error, " ")
		got = append(got, fmt.Sprint(strings.TrimPrefix(s.Fingerprint, "redis "), " → ", s.Result, code, " ", s.Rows, " ", s.Wrote && s.Committed))
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Errorf("steps = %q, want %q", got, want)
	}
}

func until(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting")
		}
	}
}

func TestGateKnowsWhichCommandsWrote(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, r rig) {
		ctx := t.Context()
		r.client.Ping(ctx)
		r.client.Get(ctx, "k")
		r.client.Do(ctx, "set", "k", "me", "NX")
		r.client.Do(ctx, "set", "k", "you", "NX")
		r.client.HGetAll(ctx, "h")
		r.client.Incr(ctx, "k")
		r.want(t, "GET → nil 0 false", "SET → OK 1 true", "SET → nil 0 false", "HGETALL → [] 0 false", "INCR → ERR 0 false")

		unlock := goredis.NewScript(`if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end return 1`)
		unlock.Run(ctx, r.client, []string{"k"}, "you") // not cached yet
		unlock.Run(ctx, r.client, []string{"k"}, "me")
		r.want(t, "EVAL → 1 1 false", "EVAL → 1 1 true")

		r.client.Set(ctx, "k", "v", 0)
		if s := r.Take()[0]; s.Kind != models.Redis || s.Text != "SET" || s.Fingerprint != "redis SET" || fmt.Sprint(s.Args) != "[k v]" {
			t.Errorf("step = %+v", s)
		}
	})
}

func TestGateMakesATransactionOneStep(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, r rig) {
		ctx := t.Context()
		twice := func(p goredis.Pipeliner) error { p.Incr(ctx, "n"); p.Incr(ctx, "n"); return nil }
		_, _ = r.client.Pipelined(ctx, twice)
		_, _ = r.client.TxPipelined(ctx, twice)
		err := r.client.Watch(ctx, func(tx *goredis.Tx) error {
			r.direct.Incr(ctx, "n")
			_, err := tx.TxPipelined(ctx, twice)
			return err
		}, "n")
		if !errors.Is(err, goredis.TxFailedErr) {
			t.Errorf("a watched key changed, and EXEC gave %v", err)
		}
		_, _ = r.client.TxPipelined(ctx, func(p goredis.Pipeliner) error { p.Do(ctx, "nonsense"); return twice(p) })
		_, _ = r.client.Pipelined(ctx, func(p goredis.Pipeliner) error {
			p.Do(ctx, "multi")
			p.Do(ctx, "del", "n")
			p.Do(ctx, "discard")
			return p.Get(ctx, "n").Err()
		})
		r.want(t, "INCR → 1 1 true", "INCR → 2 1 true", "MULTI → [3, 4] 1 true", "MULTI → nil 0 false", "MULTI → EXECABORT 0 false", "GET → 5 1 false")
	})
}

func TestGateCuts(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, r rig) {
		for fault, effects := range map[models.FaultKind]int64{models.CutBefore: 0, models.CutAfter: 1} {
			for how, want := range map[string]error{models.Close: io.EOF, models.Reset: syscall.ECONNRESET} {
				if r.client.Options().Protocol == 3 && how == models.Reset {
					continue // the client's look for pushes swallows the reset
				}
				r.Next(faults.Order{Fault: fault, How: how})
				key := string(fault) + how
				err := r.client.Incr(t.Context(), key).Err()
				if steps := r.Take(); !errors.Is(err, want) || r.direct.Exists(t.Context(), key).Val() != effects || len(steps) != 1 {
					t.Errorf("%s %s gave %v and %+v", fault, how, err, steps)
				}
			}
		}
	})
}

func TestGateNeverRunsACommandHeldAtClose(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, r rig) {
		release := make(chan struct{})
		r.Hold = func() { r.gate.Close(); <-release }
		r.Next(faults.Order{}) // orders the write of Hold before its use
		if err := r.client.Incr(t.Context(), "n").Err(); err == nil {
			t.Error("the connection outlived Close")
		}
		close(release)
		until(t, func() bool { return len(r.Take()) == 1 })
		if r.direct.Exists(t.Context(), "n").Val() != 0 {
			t.Error("the command ran")
		}
	})
}

func TestGatePassesBlockingCommandsAndMessages(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, r rig) {
		ctx := t.Context()
		blocked := func(n string) func() bool {
			return func() bool { return r.direct.InfoMap(ctx, "clients").Item("Clients", "blocked_clients") == n }
		}
		popped := make(chan []string, 1)
		pop := func() { popped <- r.client.BLPop(ctx, 0, "jobs").Val() }
		go pop()
		until(t, blocked("1"))
		r.direct.RPush(ctx, "jobs", "one")
		if got := <-popped; fmt.Sprint(got) != "[jobs one]" {
			t.Errorf("popped %v", got)
		}

		sub := r.client.Subscribe(ctx, "a", "b")
		defer sub.Close()
		until(t, func() bool { return r.client.Publish(ctx, "b", "hello").Val() == 1 })
		if m, err := sub.ReceiveMessage(ctx); err != nil || m.Payload != "hello" {
			t.Errorf("received %v, %v", m, err)
		}
		r.want(t)

		go pop()
		until(t, blocked("1"))
		r.gate.Close()
		until(t, blocked("0")) // or a dead instance would take the next job
	})
}

func TestGateHoldsCommandsAgainAfterUnsubscribe(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, r rig) {
		o := r.client.Options()
		conn, err := net.Dial("tcp", o.Addr)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprintf(conn, "HELLO %d AUTH default %s\r\n\r\nSUBSCRIBE a b\r\nPING\r\nUNSUBSCRIBE\r\nMONITOR\r\nincr n\r\nQUIT\r\n", o.Protocol, o.Password)
		got, _ := io.ReadAll(conn)
		if text := string(got); strings.Count(text, "subscribe") != 4 || strings.Count(strings.ToLower(text), "pong") != 1 || !strings.HasSuffix(text, "gate\r\n:1\r\n+OK\r\n") {
			t.Errorf("got %q", text)
		}
		r.want(t, "INCR → 1 1 true")
	})
}

func TestGateTakesAPipelineLargerThanTheSocketBuffers(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, r rig) {
		big := strings.Repeat("x", 1<<20)
		commands, err := r.client.Pipelined(t.Context(), func(p goredis.Pipeliner) error {
			for range 24 {
				p.Echo(t.Context(), big)
			}
			return nil
		})
		if err != nil || commands[23].(*goredis.StringCmd).Val() != big {
			t.Errorf("got %v", err)
		}
	})
}
