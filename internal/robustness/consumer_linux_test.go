package robustness

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/command"
	"github.com/redeliver/redeliver/targets/stdio"
)

const (
	schema = `CREATE TABLE totals (amount int NOT NULL); INSERT INTO totals VALUES (0); CREATE TABLE processed (id text PRIMARY KEY);`
	events = `{"id": "a", "amount": 5}` + "\n" + `{"id": "b", "amount": 7}`
)

// consume is a correct consumer with one vice.
func consume(vice string) {
	ctx := context.Background()
	db, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	if vice == "forks" || vice == "daemonizes" {
		// The grandchild leaves the process group and the session, keeps the pipes, and loses its parent.
		child := exec.Command("sh", "-c", `sleep 600 & echo $! >>grandchildren`)
		child.Stdout, child.Stderr, child.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setsid: true}
		if err := child.Run(); err != nil || vice == "daemonizes" {
			return
		}
	}
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		var d struct {
			Delivery int
			ID       string
			Body     struct{ Amount int }
		}
		_ = json.Unmarshal(in.Bytes(), &d)
		indulge(ctx, vice)
		_, err := db.Exec(ctx, `WITH fresh AS (INSERT INTO processed VALUES ($1) ON CONFLICT DO NOTHING RETURNING 1)
			UPDATE totals SET amount = amount + $2 WHERE $3 OR EXISTS (SELECT FROM fresh)`, d.ID, d.Body.Amount, vice == "repeats")
		fmt.Printf("{\"delivery\": %d, \"ack\": %t}\n", d.Delivery, err == nil)
	}
}

func indulge(ctx context.Context, vice string) {
	switch vice {
	case "hangs":
		time.Sleep(time.Hour)
	case "floods-lines", "floods-one-line":
		chunk := bytes.Repeat([]byte("chatter "), 8<<10)
		if vice == "floods-lines" {
			chunk = bytes.ReplaceAll(chunk, []byte(" "), []byte("\n"))
		}
		for {
			_, _ = os.Stdout.Write(chunk)
			_, _ = os.Stderr.Write(chunk)
		}
	case "hoards-connections":
		for range 300 {
			if conn, err := pgx.Connect(ctx, os.Getenv("DATABASE_URL")); err == nil {
				_, _ = conn.Exec(ctx, "SELECT count(*) FROM totals")
				defer conn.Close(ctx)
			}
		}
	}
}

// panicMidRun is a program that uses the harness, and panics when the file "panic" appears.
func panicMidRun() {
	go func() {
		for ; ; time.Sleep(20 * time.Millisecond) {
			if _, err := os.Stat("panic"); err == nil {
				panic("as asked")
			}
		}
	}()
	_, err := harness.Soak(context.Background(), harness.Config[models.Event]{
		Schema: schema, Events: []models.Event{{ID: "a", Body: json.RawMessage(`{"amount": 5}`)}}, Postgres: "local",
		Target: stdio.New(command.Spec{Command: []string{os.Args[0], "consume", "forks"}}, stdio.Options{}),
	}, harness.SoakOptions{Duration: time.Hour, Dir: "out"})
	log.Fatal(err)
}
