package main

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"
)

// testConsumer is the consumer of the scripts. It is correct unless a flag says otherwise.
func testConsumer() {
	flags := flag.NewFlagSet("consumer", flag.ExitOnError)
	var (
		unguarded = flags.Bool("unguarded", false, "apply every delivery")
		offline   = flags.Bool("offline", false, "ack without touching the database")
		buffered  = flags.Bool("buffered", false, "never flush an answer")
		serve     = flags.Bool("http", false, "serve POST /hook")
		token     = flags.String("token", "", "the Authorization that /hook demands")
		migrate   = flags.String("migrate", "", "run this file and exit")
	)
	_ = flags.Parse(os.Args[1:])
	ctx := context.Background()
	db, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	if *migrate != "" {
		sql, _ := os.ReadFile(*migrate)
		if _, err := db.Exec(ctx, string(sql)); err != nil {
			log.Fatal(err)
		}
		return
	}

	apply := func(body []byte) bool {
		fmt.Fprintln(os.Stderr, "applying with", os.Getenv("API_KEY"))
		if *offline {
			return true
		}
		_, err := db.Exec(ctx, `
			WITH fresh AS (INSERT INTO processed VALUES ($1::jsonb->>'id') ON CONFLICT DO NOTHING RETURNING 1)
			UPDATE totals SET amount = amount + ($1->>'amount')::numeric WHERE $2 OR EXISTS (SELECT FROM fresh)`, string(body), *unguarded)
		return err == nil
	}
	if *serve {
		http.HandleFunc("POST /hook", func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); r.Header.Get("Authorization") != *token {
				w.WriteHeader(http.StatusUnauthorized)
			} else if !apply(body) {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
	}
	answerLines(apply, *buffered)
}

func answerLines(apply func(body []byte) bool, buffered bool) {
	out := bufio.NewWriter(os.Stdout)
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		var d struct {
			Delivery int
			Body     json.RawMessage
			Messages []struct{ Body json.RawMessage }
		}
		_ = json.Unmarshal(in.Bytes(), &d)
		ack := d.Body == nil || apply(d.Body)
		for _, m := range d.Messages {
			ack = ack && apply(m.Body)
		}
		if fmt.Fprintf(out, "{\"delivery\": %d, \"ack\": %t}\n", d.Delivery, ack); !buffered {
			out.Flush()
		}
	}
}
