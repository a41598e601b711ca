package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/faults/stub"
	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/harness/internal/redis"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
)

// A stress is the baseline, the loop that a good team writes today: a pooled
// consumer behind a listening Toxiproxy, random concurrent bursts with
// duplicates, a random cut in half of the trials, redelivery until ack, and
// TRUNCATE between trials. Its oracle accepts the state of any serial order.
type stress struct {
	*bench
	cfg      harness.Config[models.Event]
	conn     *pgx.Conn
	proxy    *toxiproxy.Proxy
	instance targets.Instance
	redis    *redis.Server
	stubs    []*stub.Service
	closers  []func() error
	// dump reads the state, and reset restores the starting one.
	dump, reset string
	accepted    map[string]bool
	acks        atomic.Int64
}

type unscheduled struct{}

func (unscheduled) Before(*faults.Request) faults.Order { return faults.Order{} }
func (unscheduled) After(*faults.Request) faults.Order  { return faults.Order{} }

func (b *bench) newStress(cfg harness.Config[models.Event]) *stress {
	s, db := &stress{bench: b, cfg: cfg, accepted: map[string]bool{}}, must(b.server.Create(b.ctx, nil))
	s.conn = must(pgx.Connect(b.ctx, db.URL()))
	must(s.conn.Exec(b.ctx, cfg.Schema+";"+cfg.Rows))
	// The dump leaves out ids and times that are generated, as a hand-written query would.
	check(s.conn.QueryRow(b.ctx, `
		SELECT string_agg(format('(SELECT array_agg(r ORDER BY r) FROM (SELECT concat_ws('','', '''', %s) FROM %I) t (r))', columns, name), ', '),
		       format('TRUNCATE %s RESTART IDENTITY;', string_agg(quote_ident(name), ', '))
		FROM (SELECT table_name AS name, coalesce(string_agg(quote_ident(column_name), ', ') FILTER (WHERE is_identity = 'NO'
		          AND data_type NOT IN ('uuid', 'timestamp with time zone') AND coalesce(column_default, '') NOT LIKE 'nextval%'
		          AND table_name || '.' || column_name <> ALL ($1) AND column_name <> 'token'), '0') AS columns
		      FROM information_schema.columns JOIN pg_tables ON tablename = table_name AND schemaname = table_schema
		      WHERE table_schema = 'public' AND table_name <> ALL ($1) GROUP BY 1) t`, append([]string{""}, cfg.Rules.Ignore...),
	).Scan(&s.dump, &s.reset))
	s.dump = "SELECT concat(" + s.dump + ")"
	tables, _ := s.conn.Query(b.ctx, `SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = 'public' ORDER BY format('%I', tablename)::regclass::oid`)
	for i, table := range must(pgx.CollectRows(tables, pgx.RowTo[string])) {
		if must(s.conn.Exec(b.ctx, fmt.Sprintf("CREATE TEMP TABLE start_%d AS TABLE %s", i, table))).RowsAffected() > 0 {
			s.reset += fmt.Sprintf("INSERT INTO %s OVERRIDING SYSTEM VALUE TABLE start_%d;", table, i)
		}
	}

	u := must(url.Parse(db.URL()))
	s.proxy = toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "postgres", "127.0.0.1:0", u.Host)
	check(s.proxy.Start())
	u.Host = s.proxy.Listen
	env := targets.Env{DatabaseURL: u.String(), Log: io.Discard, Vars: map[string]string{}}
	s.closers = append(s.closers, func() error { s.proxy.Stop(); return errors.Join(s.conn.Close(b.ctx), db.Drop(b.ctx)) })
	if cfg.Rules.Redis {
		s.redis = must(redis.Open(b.ctx))
		env.Vars["REDIS_URL"], s.closers = "redis://:"+s.redis.Password()+"@"+s.redis.Addr(), append(s.closers, s.redis.Close)
	}
	for _, effect := range cfg.Rules.Effects {
		service := stub.New(effect)
		g := must(service.Listen(unscheduled{}))
		env.Vars[effect.Env], s.stubs, s.closers = g.URL(), append(s.stubs, service), append(s.closers, g.Close)
	}
	s.instance = must(cfg.Target.Start(b.ctx, env))
	s.learn(nil, cfg.Events)
	return s
}

func (s *stress) close() {
	s.instance.Kill()
	for _, c := range s.closers {
		check(c())
	}
}

// learn accepts the state of each order, or with converges or per-key order only that of the samples'.
func (s *stress) learn(order, left []models.Event) {
	for i, e := range left {
		if i == 0 || !s.cfg.Rules.Converges && !s.cfg.Rules.PerKey {
			s.learn(append(slices.Clone(order), e), slices.Delete(slices.Clone(left), i, i+1))
		}
	}
	if len(left) > 0 {
		return
	}
	var bursts [][]models.Event
	for _, e := range order {
		bursts = append(bursts, []models.Event{e})
	}
	if ok, state := s.run(bursts, func() {}), s.state(order); ok {
		s.accepted[state] = true
	}
}

// drawBursts shuffles the events, duplicates half of them, and splits them at random.
func drawBursts(cfg harness.Config[models.Event], random *rand.Rand) (bursts [][]models.Event) {
	events := slices.Clone(cfg.Events)
	if !cfg.Rules.PerKey {
		random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	}
	for i := len(events) - 1; i >= 0; i-- {
		if random.IntN(2) == 0 {
			events = slices.Insert(events, i+1+random.IntN(len(events)-i), events[i])
		}
	}
	for len(events) > 0 {
		n := 1 + random.IntN(len(events))
		if cfg.Rules.PerKey {
			n = 1
		}
		bursts, events = append(bursts, events[:n]), events[n:]
	}
	return bursts
}

// trial reports whether one random trial ended well.
func (s *stress) trial(random *rand.Rand) bool {
	bursts, heal := drawBursts(s.cfg, random), func() {}
	if random.IntN(2) == 0 {
		must(s.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"name": "cut", "type": "limit_data", "stream": %q, "attributes": {"bytes": %d}}`,
			[]string{"upstream", "downstream"}[random.IntN(2)], 1+random.IntN(300)))))
		heal = sync.OnceFunc(func() { check(s.proxy.Toxics.RemoveToxic(s.ctx, "cut")) })
	}
	// A hang is a failure too, as when a burst takes every connection of the pool and each wants a second.
	hang := time.AfterFunc(2*time.Second, s.instance.Kill)
	completed := s.run(bursts, heal)
	hang.Stop()
	return s.accepted[s.state(nil)] && completed
}

// run sends each burst at once, and what was not acked again. The network heals after the first failure.
func (s *stress) run(bursts [][]models.Event, heal func()) (completed bool) {
	defer heal()
	var (
		mu       sync.Mutex
		attempts = map[string]int{}
		answers  = map[string]string{}
	)
	completed = true
	for ; len(bursts) > 0; bursts = bursts[1:] {
		var (
			sending sync.WaitGroup
			again   []models.Event
		)
		for batch := range slices.Chunk(bursts[0], max(1, s.cfg.Rules.Batch)) {
			var messages []models.Message
			for _, e := range batch {
				attempts[e.ID]++
				messages = append(messages, models.Message{Event: e, Attempt: attempts[e.ID]})
			}
			sending.Go(func() {
				got, err := s.instance.Deliver(s.ctx, messages)
				mu.Lock()
				defer mu.Unlock()
				for i, e := range batch {
					if err != nil || !got[i].Outcome.Final() {
						again = append(again, e)
						continue
					}
					s.acks.Add(1)
					if first, repeat := answers[e.ID]; repeat && s.cfg.Rules.SameResponse && first != string(got[i].Response) {
						completed = false
					}
					answers[e.ID] = string(got[i].Response)
				}
			})
		}
		if sending.Wait(); len(again) == 0 {
			continue
		}
		if heal(); attempts[again[0].ID] > 50 {
			return false
		}
		if s.cfg.Rules.PerKey {
			bursts = slices.Insert(bursts, 1, again)
		} else {
			bursts = append(bursts, again)
		}
	}
	return completed
}

// state reads the state and resets it. For an order that is being learnt, a model's word replaces it.
func (s *stress) state(order []models.Event) (state string) {
	read := func() (text string) {
		if s.cfg.Model.Query == "" {
			check(s.conn.QueryRow(s.ctx, s.dump).Scan(&text))
			return text
		}
		found, _ := s.conn.Query(s.ctx, s.cfg.Model.Query)
		return spell(must(pgx.CollectRows(found, func(r pgx.CollectableRow) ([]any, error) { return r.Values() })))
	}
	// Background work is over when the state has stood still for a while.
	state = read()
	for last := ""; s.background() && last != state+"."; state = read() {
		last = state + "."
		time.Sleep(30 * time.Millisecond)
	}
	if order != nil && s.cfg.Model.Query != "" {
		state = spell(s.cfg.Model.Expect(order))
	}
	for _, service := range s.stubs {
		table := service.Table()
		var bodies []string
		for _, row := range table.Rows {
			bodies = append(bodies, row[len(row)-1])
		}
		if slices.Sort(bodies); table.Effect.AtLeastOnce {
			bodies = slices.Compact(bodies)
		}
		state += fmt.Sprint(bodies)
		service.Reset(1)
	}
	// A poller can deadlock with TRUNCATE.
	for _, err := s.conn.Exec(s.ctx, s.reset); err != nil; _, err = s.conn.Exec(s.ctx, s.reset) {
		check(context.Cause(s.ctx))
	}
	if s.redis != nil {
		check(s.redis.Flush(s.ctx))
	}
	return state
}

// background is what the team would know about its own consumer.
func (s *stress) background() bool {
	return strings.HasPrefix(s.cfg.Name, "workers/") || strings.HasPrefix(s.cfg.Name, "outbox/")
}

func spell(rows [][]any) string {
	var lines []string
	for _, row := range rows {
		lines = append(lines, fmt.Sprintln(row...))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// stress runs the loop on several workers until the time is up or a trial fails.
// It returns the acks per second, and when the failure came, set-up included.
func (b *bench) stress(cfg harness.Config[models.Event], workers int, seed uint64, limit time.Duration) (rate float64, failedAfter time.Duration) {
	var (
		began   = time.Now()
		failed  atomic.Int64
		rates   = make([]float64, workers)
		running sync.WaitGroup
	)
	for w := range workers {
		running.Go(func() {
			s, random := b.newStress(cfg), rand.New(rand.NewPCG(seed, uint64(w)))
			defer s.close()
			ready := time.Now()
			for s.acks.Store(0); failed.Load() == 0 && time.Since(began) < limit; {
				if !s.trial(random) {
					failed.CompareAndSwap(0, int64(time.Since(began)))
				}
			}
			rates[w] = float64(s.acks.Load()) / time.Since(ready).Seconds()
		})
	}
	running.Wait()
	for _, r := range rates {
		rate += r
	}
	return rate, time.Duration(failed.Load())
}
