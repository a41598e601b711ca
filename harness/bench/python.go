package main

import (
	"context"
	_ "embed" // for the consumer
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"time"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/command"
	"github.com/redeliver/redeliver/targets/stdio"
)

//go:embed shop.py
var shop string

const shopSchema = `
CREATE TABLE processed (id text PRIMARY KEY, at timestamptz DEFAULT now());
CREATE TABLE customers (id int PRIMARY KEY, spent int NOT NULL DEFAULT 0, events int NOT NULL DEFAULT 0);
CREATE TABLE products (id int PRIMARY KEY, price int NOT NULL, stock int NOT NULL);
CREATE TABLE orders (id text PRIMARY KEY, customer int REFERENCES customers, placed bool, paid bool, shipped bool, refunded bool);
CREATE TABLE entries (id serial PRIMARY KEY, "order" text REFERENCES orders, kind text, amount int, at timestamptz DEFAULT now());
CREATE TABLE outbox (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), payload jsonb);
CREATE TABLE totals (kind text PRIMARY KEY, n int NOT NULL);
INSERT INTO customers SELECT generate_series(101, 103);
INSERT INTO products VALUES (201, 15, 100), (202, 40, 100);`

// pythonVariable makes this program run checkPython alone.
const pythonVariable = "REDELIVER_BENCH_PYTHON"

// python runs a default check in a process of its own, so that its memory can be told.
func (b *bench) python() {
	cmd := exec.CommandContext(b.ctx, must(os.Executable()))
	cmd.Env = append(os.Environ(), pythonVariable+"=1", "REDELIVER_POSTGRES="+b.server.URL())
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	check(cmd.Run())
}

func checkPython() {
	var python string
	for _, candidate := range []string{"python3", "/usr/bin/python3"} {
		if exec.CommandContext(context.Background(), candidate, "-c", "import psycopg2").Run() == nil {
			python = candidate
		}
	}
	if python == "" {
		fmt.Println("Skipped: it needs python3 with psycopg2.")
		return
	}
	var events []map[string]any
	for order := range 5 {
		for _, kind := range []string{"placed", "paid", "shipped", "refunded"} {
			events = append(events, map[string]any{
				"id": fmt.Sprint("evt_", len(events)), "type": kind, "order": fmt.Sprint("o", order), "customer": 101 + order%3, "product": 201 + order%2, "quantity": 1 + order,
			})
		}
	}
	var depth1 time.Duration
	r := must(harness.Run(context.Background(), harness.Config[map[string]any]{
		Target: stdio.New(command.Spec{Command: []string{python, "-c", shop}}, stdio.Options{}), Schema: shopSchema, Events: events,
		Progress: func(p models.Progress) {
			if p.Phase == "depth 1" {
				depth1 = p.Elapsed
			}
		},
	}))
	fmt.Printf("A 12-statement psycopg2 consumer with 20 events of 4 kinds, default settings: %s%s at depth %d after %d trials in %.1fs. Depth 1 took %.1fs.\n",
		r.Verdict, r.Cause, r.Depth, r.Trials, r.Seconds, depth1.Seconds())
	status, _ := os.ReadFile("/proc/self/status") // where there is one
	if peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status); peak != nil {
		fmt.Printf("The harness's peak resident memory: %s kB.\n", peak[1])
	}
}
