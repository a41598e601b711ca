package catalog

import (
	"context"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/loans"
)

const libraryTables = `CREATE TABLE books (id text PRIMARY KEY, status text NOT NULL DEFAULT 'available');
CREATE TABLE members (id text PRIMARY KEY, open_loans int NOT NULL DEFAULT 0);
CREATE TABLE loans (
	id       bigserial PRIMARY KEY,
	book     text NOT NULL REFERENCES books,
	member   text NOT NULL REFERENCES members,
	day      int NOT NULL,
	returned boolean NOT NULL DEFAULT false
);`

// library is the library's tables and model, with no events or consumer yet.
func library() Strategy {
	return Strategy{
		Schema:  libraryTables,
		Rows:    insertIDs("books", loans.Books()) + insertIDs("members", loans.Members()),
		Streams: encodeStreams(loans.Streams()),
		Model:   encodeModel(loans.Model()),
	}
}

func request(id string, action loans.Action, book, member string) loans.Event {
	return loans.Event{ID: id, Action: action, Book: book, Member: member, Day: 1}
}

func loanStrategies() []Strategy {
	first := request("e1", loans.Borrow, "dune", "alice")
	twoBooks := encode(first, request("e2", loans.Borrow, "emma", "alice"))
	sameDay := encode(first, request("e2", loans.Return, "dune", "alice"), request("e3", loans.Borrow, "dune", "alice"))
	keyed := library().with(`ALTER TABLE loans ADD UNIQUE (book, member, day);`)
	return []Strategy{
		library().on(twoBooks).broken("loans/plain", transaction(lendPlainly), duplicated(),
			"three plain writes: the status, the count and the loan"),
		keyed.on(twoBooks).broken("loans/natural-key", transaction(byNaturalKey),
			violates(models.ExactlyOnce, models.Partial, models.Diverged),
			"unique (book, member, day) and a derived count; overlapping loans count as one"),
		keyed.on(twoBooks).safe("loans/natural-key-locked", transaction(lockMemberFirst),
			"locks the member first; safe while no book is borrowed twice in a day"),
		keyed.on(sameDay).broken("loans/natural-key-same-day", transaction(lockMemberFirst), lost(),
			"the same, when a book is borrowed, returned and borrowed on one day"),
	}
}

func lendPlainly(ctx context.Context, tx conn, e loans.Event) error {
	if err := exec(ctx, tx, `UPDATE books SET status = 'on_loan' WHERE id = $1`, e.Book); err != nil {
		return err
	}
	_, err := openLoan(ctx, tx, e)
	return err
}

func openLoan(ctx context.Context, tx conn, e loans.Event) (id int64, err error) {
	if err := exec(ctx, tx, `UPDATE members SET open_loans = open_loans + 1 WHERE id = $1`, e.Member); err != nil {
		return 0, err
	}
	return get[int64](ctx, tx, `INSERT INTO loans (book, member, day) VALUES ($1, $2, $3) RETURNING id`, e.Book, e.Member, e.Day)
}

// byNaturalKey changes the loan row and derives the rest from it. Under READ
// COMMITTED the count misses a loan that another transaction has yet to commit.
func byNaturalKey(ctx context.Context, tx conn, e loans.Event) error {
	change := `INSERT INTO loans (book, member, day) SELECT $1, $2, $3
		FROM books WHERE id = $1 AND status = 'available' ON CONFLICT DO NOTHING`
	if e.Action == loans.Return {
		change = `UPDATE loans SET returned = true WHERE book = $1 AND member = $2 AND day <= $3`
	}
	if err := exec(ctx, tx, change, e.Book, e.Member, e.Day); err != nil {
		return err
	}
	if err := exec(ctx, tx, `UPDATE books SET status = CASE
		WHEN EXISTS (SELECT FROM loans WHERE book = $1 AND NOT returned) THEN 'on_loan' ELSE 'available' END
		WHERE id = $1`, e.Book); err != nil {
		return err
	}
	return exec(ctx, tx, `UPDATE members SET open_loans = (SELECT count(*) FROM loans WHERE member = $1 AND NOT returned)
		WHERE id = $1`, e.Member)
}

func lockMemberFirst(ctx context.Context, tx conn, e loans.Event) error {
	if err := exec(ctx, tx, `SELECT FROM members WHERE id = $1 FOR UPDATE`, e.Member); err != nil {
		return err
	}
	return byNaturalKey(ctx, tx, e)
}
