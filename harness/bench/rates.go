package main

import (
	"fmt"
	"log"
	"runtime"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/harness/bench/guard"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/command"
	"github.com/redeliver/redeliver/targets/stdio"
	"github.com/redeliver/redeliver/targets/webhook"
)

// trials returns a function that runs and checks one trial of a plan, and one that cleans up.
func (b *bench) trials(cfg harness.Config[guard.Deposit], plan func([]models.Event) models.Plan) (trial, done func()) {
	runner, p := must(harness.Open(b.ctx, cfg)), plan(must(cfg.Encode(cfg.Events)))
	return func() {
		if _, found, err := runner.Try(b.ctx, p); len(found) > 0 || err != nil {
			log.Fatal(found, err)
		}
	}, func() { check(runner.Close()) }
}

func (b *bench) floor() {
	fmt.Println("| events in the trial | straight to Postgres | redeliver, with reset and check | ratio |\n|---|---|---|---|")
	for _, n := range []int{1, 3, 10, 100} {
		db := must(b.server.Create(b.ctx, nil))
		pool, sent := must(pgxpool.New(b.ctx, db.URL())), 0
		must(pool.Exec(b.ctx, guard.Schema+guard.Rows))
		cfg := config(nil)
		cfg.Events = deposits(n)
		trial, done := b.trials(cfg, models.Clean)
		took := b.race(func() {
			for _, d := range cfg.Events {
				sent++
				d.ID = fmt.Sprint(sent)
				check(guard.Handle(b.ctx, pool, d))
			}
		}, trial)
		done()
		pool.Close()
		check(db.Drop(b.ctx))
		fmt.Printf("| %d | %v | %v | %s |\n", n, took[0], took[1], ratio(took[1], took[0]))
	}
}

func (b *bench) largeSchema() {
	small, large := config(nil), config(nil)
	var tables strings.Builder
	for i := range 198 {
		fmt.Fprintf(&tables, `CREATE TABLE t%d (id serial PRIMARY KEY, account int REFERENCES accounts, note text);
			INSERT INTO t%[1]d (account, note) SELECT 1000 + n, md5(n::text) FROM generate_series(1, 202) n;`, i)
	}
	large.Rows += `INSERT INTO accounts SELECT n, n FROM generate_series(2, 30001) n;
		INSERT INTO applied SELECT n FROM generate_series(1, 30002) n;` + tables.String()
	onSmall, doneSmall := b.trials(small, models.Clean)
	onLarge, doneLarge := b.trials(large, models.Clean)
	defer doneSmall()
	defer doneLarge()
	took := b.race(onSmall, onLarge)
	fmt.Printf("A trial on 2 tables with 2 rows: %v. On 200 tables with 100,000 rows: %v. Ratio: %s\n", took[0], took[1], ratio(took[1], took[0]))
}

func (b *bench) protocols() {
	program, remove := b.buildGuard()
	defer remove()
	all := []targets.Target{
		nil, stdio.New(command.Spec{Command: []string{program}}, stdio.Options{}),
		webhook.New(command.Spec{Command: []string{program, "${PORT}"}}, webhook.Options{}),
	}
	var searches []func() float64
	var contenders []func()
	for _, target := range all {
		trial, done := b.trials(config(target), models.Clean)
		defer done()
		contenders, searches = append(contenders, trial), append(searches, func() float64 { return b.search(config(target), 0) })
	}
	took, rates := b.race(contenders...), inTurns(searches...)
	fmt.Println("| attached | a fault-free trial | ratio | acks/s under faults | ratio |\n|---|---|---|---|---|")
	for i, name := range []string{"in process", "stdio", "HTTP"} {
		fmt.Printf("| %s | %v | %s | %.0f | %.2fx |\n", name, took[i], ratio(took[i], took[0]), rates[i], rates[0]/rates[i])
	}
}

func (b *bench) scaling() {
	fmt.Println("| job | time | live heap at its end |\n|---|---|---|")
	heap := func() string {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return fmt.Sprintf("%.1f MB", float64(m.HeapAlloc)/1e6)
	}
	for _, n := range []int{1000, 10_000} {
		cfg := config(nil)
		events := deposits(n)
		cfg.Rows += `INSERT INTO accounts SELECT n, 0 FROM generate_series(2, 1000) n`
		for i := range events {
			events[i].Account = i % 1000
		}
		trial, done := b.trials(cfg, func([]models.Event) models.Plan {
			plan := models.Clean(must(cfg.Encode(events)))
			for i := 0; i < n; i += 10 {
				plan.Deliveries = append(plan.Deliveries, plan.Deliveries[i])
				plan.Faults = append(plan.Faults, models.Fault{Kind: models.CutAfter, At: models.Point{Actor: models.DeliveryActor(events[i].ID, 1), Nth: 1 + i/10%4}})
			}
			return plan
		})
		began := time.Now()
		trial()
		fmt.Printf("| a stream of %d events, a tenth of them cut and duplicated, with its reference | %.2fs | %s |\n", n, time.Since(began).Seconds(), heap())
		done()
	}
	for _, n := range []int{1000, 10_000} {
		cfg, atEnd := config(nil), ""
		cfg.Depth, cfg.Samples, cfg.Budget, cfg.Progress = 1, n, time.Hour, func(p models.Progress) {
			if p.Phase == "sample" && p.Done == n {
				atEnd = heap()
			}
		}
		fmt.Printf("| %d drawn trials | %.2fs | %s |\n", n, must(harness.Run(b.ctx, cfg)).Seconds, atEnd)
	}
}
