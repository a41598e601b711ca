package demo_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/ledger"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/catalog"
)

// TestCounts sends events straight to the handlers, and so shows what the
// strategies do without trusting the search or the oracle.
func TestCounts(t *testing.T) {
	const (
		balance = `SELECT balance::text FROM accounts WHERE id = 'alice'`
		library = `SELECT format('%s, count %s, %s rows', status, open_loans, (SELECT count(*) FROM loans))
			FROM books, members WHERE books.id = 'dune' AND members.id = 'alice'`
		atSix = `UPDATE accounts SET version = 6`
	)
	versions := []any{
		ledger.Event{Account: "alice", Version: 7, Balance: 70},
		ledger.Event{Account: "alice", Version: 8, Balance: 80},
	}
	for _, c := range []struct {
		strategy, setUp string
		bodies          []any // in place of the strategy's events
		send            []int
		answers         string
		query, want     string
	}{
		{strategy: "ledger/unguarded", send: []int{0, 0}, answers: "ack ack", query: balance, want: "20"},
		{strategy: "ledger/absolute", send: []int{0, 0, 1}, answers: "ack ack ack", query: balance, want: "35"},
		{strategy: "ledger/absolute", send: []int{0, 1, 0}, answers: "ack ack ack", query: balance, want: "10"},
		{strategy: "ledger/version-unordered", setUp: atSix, bodies: versions, send: []int{1, 0}, answers: "ack ack", query: balance, want: "70"},
		{strategy: "ledger/version-nacks-gap", setUp: atSix, bodies: versions, send: []int{1, 0, 1}, answers: "nack ack ack", query: balance, want: "80"},
		{strategy: "ledger/check-then-act", send: []int{0, 0, 1, 0}, answers: "ack ack ack ack", query: balance, want: "35"},
		{
			strategy: "ledger/guard-table", send: []int{0, 0, 1, 0}, answers: "ack ack ack ack",
			query: `SELECT string_agg(event || ' ' || delta, ', ' ORDER BY at) FROM applied`, want: "e1 10, e2 25",
		},
		{strategy: "loans/plain", send: []int{0, 0, 0}, answers: "ack ack ack", query: library, want: "on_loan, count 3, 3 rows"},
		{strategy: "loans/natural-key", send: []int{0, 0, 0}, answers: "ack ack ack", query: library, want: "on_loan, count 1, 1 rows"},
		{
			strategy: "loans/natural-key", send: []int{0, 0, 0}, answers: "ack ack ack",
			setUp: `CREATE TABLE inserts (id serial, n bigint);
				CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
					'BEGIN INSERT INTO inserts (n) SELECT count(*) FROM added; RETURN NULL; END';
				CREATE TRIGGER note AFTER INSERT ON loans REFERENCING NEW TABLE AS added EXECUTE FUNCTION note()`,
			query: `SELECT string_agg(n::text, ', ' ORDER BY id) FROM inserts`, want: "1, 0, 0",
		},
		{
			strategy: "loans/key", send: []int{0, 0, 0, 1},
			answers: `ack{"loan":1} ack{"loan":1} ack{"loan":1} reject{"refused":"the book is out"}`,
			query:   `SELECT (SELECT count(*) FROM loans) || ' loan; ' || string_agg(key || response::text, ' ' ORDER BY key) FROM idempotency_keys`,
			want:    `1 loan; K{"loan": 1} L{"refused": "the book is out"}`,
		},
		{strategy: "outbox/consumer", send: []int{0, 0, 1}, answers: "ack ack ack", query: `SELECT n::text FROM counters`, want: "2"},
	} {
		t.Run(fmt.Sprint(c.strategy, c.send), func(t *testing.T) {
			s := selected(t, c.strategy)[0]
			for i, body := range c.bodies {
				s.Events[i].Body, _ = json.Marshal(body)
			}
			withDatabase(t, s, func(ctx context.Context, url string) error {
				db, err := pgx.Connect(ctx, url)
				if err != nil {
					return err
				}
				defer func() { _ = db.Close(ctx) }()
				if _, err := db.Exec(ctx, s.Schema+s.Rows+c.setUp); err != nil {
					return err
				}
				answers, err := send(ctx, s, url, c.send)
				if err != nil {
					return err
				}
				var got string
				if err = db.QueryRow(ctx, c.query).Scan(&got); got != c.want || answers != c.answers {
					t.Errorf("got %s after %s\nwant %s after %s", got, answers, c.want, c.answers)
				}
				return err
			})
		})
	}
}

// send delivers the chosen events to one instance, and returns its answers.
func send(ctx context.Context, s catalog.Strategy, url string, order []int) (string, error) {
	instance, err := s.Target.Start(ctx, targets.Env{DatabaseURL: url, Log: io.Discard})
	if err != nil {
		return "", err
	}
	defer instance.Kill()
	var said []string
	for _, i := range order {
		answers, err := instance.Deliver(ctx, []models.Message{{Event: s.Events[i]}})
		if err != nil {
			return "", err
		}
		said = append(said, string(answers[0].Outcome)+string(answers[0].Response))
	}
	return strings.Join(said, " "), nil
}

// withDatabase borrows the empty database that the harness gives a migration, and ends the run there.
func withDatabase(t *testing.T, s catalog.Strategy, use func(ctx context.Context, url string) error) {
	done := errors.New("done with the database")
	_, err := harness.Run(t.Context(), config{Target: s.Target, Events: s.Events, Migrate: func(ctx context.Context, url string) error {
		return cmp.Or(use(ctx, url), done)
	}})
	if !errors.Is(err, done) {
		t.Fatal(err)
	}
}
