// Package loans is the reference model of a lending library, where one event
// changes three things: a book's status, a member's count and a loan row.
package loans

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"pgregory.net/rapid"

	"github.com/redeliver/redeliver/models"
)

// An Action is what a member does with a book.
type Action string

// The actions. Borrowing a book that is out is refused, and so is returning one
// that the member does not have; a refusal changes nothing.
const (
	Borrow Action = "borrow"
	Return Action = "return"
)

// An Event is one request at the desk.
type Event struct {
	ID     string `json:"id"`
	Action Action `json:"action"`
	Book   string `json:"book"`
	Member string `json:"member"`
	// Day counts days from 1.
	Day int `json:"day"`
}

// Books lists the books that Streams draws from.
func Books() []string { return []string{"dune", "emma", "ulysses"} }

// Members lists the members that Streams draws from.
func Members() []string { return []string{"alice", "bob"} }

// Model predicts books(id, status), members(id, open_loans) and
// loans(book, member, day, returned). Every book starts as 'available'.
func Model() models.Model[Event] {
	return models.Model[Event]{
		Query: `SELECT 'book ' || id AS subject, status AS state FROM books WHERE status <> 'available'
UNION ALL SELECT 'member ' || id, open_loans || ' open' FROM members WHERE open_loans <> 0
UNION ALL SELECT format('loan of %s to %s on day %s', book, member, day),
	CASE WHEN returned THEN 'returned' ELSE 'open' END FROM loans`,
		Expect: func(events []Event) [][]any {
			var l library
			for _, e := range events {
				l.apply(e)
			}
			return l.rows()
		},
	}
}

// Streams draws up to six events over a few days. A return follows its loan; a
// borrow may ask for a book that is out.
func Streams() *rapid.Generator[[]Event] {
	return rapid.Custom(func(t *rapid.T) []Event {
		var l library
		events, day := make([]Event, rapid.IntRange(1, 6).Draw(t, "length")), 1
		for i := range events {
			day += rapid.SampledFrom([]int{0, 0, 1}).Draw(t, "days passed")
			e := Event{
				ID: "e" + strconv.Itoa(i+1), Action: Borrow, Day: day,
				Book:   rapid.SampledFrom(Books()).Draw(t, "book"),
				Member: rapid.SampledFrom(Members()).Draw(t, "member"),
			}
			if out := l.holder(e.Book); out != nil && (out.Member == e.Member || rapid.Bool().Draw(t, "returned")) {
				e.Action, e.Member = Return, out.Member
			}
			l.apply(e)
			events[i] = e
		}
		return events
	})
}

// A library is the loans made so far; statuses and counts follow from them.
type library []loan

type loan struct {
	Event
	returned bool
}

func (l *library) holder(book string) *loan {
	if i := slices.IndexFunc(*l, func(n loan) bool { return n.Book == book && !n.returned }); i >= 0 {
		return &(*l)[i]
	}
	return nil
}

func (l *library) apply(e Event) {
	switch out := l.holder(e.Book); {
	case e.Action == Borrow && out == nil:
		*l = append(*l, loan{Event: e})
	case e.Action == Return && out != nil && out.Member == e.Member:
		out.returned = true
	}
}

func (l *library) rows() (rows [][]any) {
	open := map[string]int{}
	for _, n := range *l {
		state := "returned"
		if !n.returned {
			state = "open"
			open[n.Member]++
			rows = append(rows, []any{"book " + n.Book, "on_loan"})
		}
		rows = append(rows, []any{fmt.Sprintf("loan of %s to %s on day %d", n.Book, n.Member, n.Day), state})
	}
	for _, member := range slices.Sorted(maps.Keys(open)) {
		rows = append(rows, []any{"member " + member, fmt.Sprint(open[member], " open")})
	}
	return rows
}
