// Serve runs the guard consumer over HTTP if PORT is given as its argument, and else
// over stdio. It is a program of its own so that it starts as quickly as a user's would.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/redeliver/redeliver/harness/bench/guard"
)

func main() {
	ctx := context.Background()
	db, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	if len(os.Args) > 1 {
		log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var d guard.Deposit
			if json.NewDecoder(r.Body).Decode(&d) != nil || guard.Handle(ctx, db, d) != nil {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})))
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var m struct {
			Delivery int
			Body     guard.Deposit
		}
		if err := json.Unmarshal(lines.Bytes(), &m); err != nil {
			log.Fatal(err)
		}
		fmt.Printf(`{"delivery": %d, "ack": %t}`+"\n", m.Delivery, guard.Handle(ctx, db, m.Body) == nil)
	}
}
