// Bench measures redeliver against a hand-rolled stress loop and against bare
// Postgres, in one run on one server. It prints Markdown; see docs/performance.md.
//
//	go run ./harness/bench [flags] [section...]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/redeliver/redeliver/harness/internal/postgres"
)

// A bench holds what the sections share.
type bench struct {
	ctx    context.Context
	server *postgres.Server
	// span is how long a rate is measured, and limit how long the stress loop may look for one bug.
	span, limit time.Duration
	seeds       int
}

func main() {
	if os.Getenv(pythonVariable) != "" {
		checkPython()
		return
	}
	var b bench
	flag.DurationVar(&b.span, "span", 4*time.Second, "how long each rate is measured")
	flag.DurationVar(&b.limit, "limit", 2*time.Second, "how long the stress loop may look for one bug; for pairs at least ten times redeliver's time")
	flag.IntVar(&b.seeds, "seeds", 20, "how many seeds each bug is looked for with")
	profile := flag.String("profile", "", "write a CPU profile to this file")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	b.ctx, b.server = ctx, must(postgres.Shared(ctx, ""))
	defer func() { check(b.server.Close()) }()
	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("%s, %s, %s/%s, %d cores\n", b.server, runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, section := range []struct {
		name string
		run  func()
	}{
		{"throughput", b.throughput}, {"floor", b.floor}, {"schema", b.largeSchema}, {"protocols", b.protocols},
		{"scaling", b.scaling}, {"python", b.python}, {"alarms", b.alarms},
		{"pairs", func() { b.bugs(true) }}, {"singles", func() { b.bugs(false) }},
	} {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), section.name) {
			fmt.Printf("\n## %s\n\n", section.name)
			section.run()
		}
	}
}

// check ends the run. The watchdog then stops the server.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func median[T time.Duration | float64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// race returns how long each function takes. They take turns, so that a noisy
// machine treats them alike, and each result is the median of its turns' means.
func (b *bench) race(contenders ...func()) []time.Duration {
	const turns = 15
	means := make([][]time.Duration, len(contenders))
	for range turns {
		for i, f := range contenders {
			n, began := 0, time.Now()
			for ; time.Since(began) < b.span/turns; n++ {
				f()
			}
			means[i] = append(means[i], time.Since(began)/time.Duration(n))
		}
	}
	medians := make([]time.Duration, len(contenders))
	for i := range medians {
		medians[i] = median(means[i]).Round(time.Microsecond)
	}
	return medians
}

func ratio(a, b time.Duration) string { return fmt.Sprintf("%.2fx", float64(a)/float64(b)) }
