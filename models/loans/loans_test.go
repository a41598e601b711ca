package loans_test

import (
	"reflect"
	"testing"

	"github.com/redeliver/redeliver/models/loans"
)

func TestModel(t *testing.T) {
	borrow := loans.Event{Action: loans.Borrow, Book: "dune", Member: "alice", Day: 1}
	giveBack := loans.Event{Action: loans.Return, Book: "dune", Member: "alice", Day: 1}
	out := [][]any{{"book dune", "on_loan"}, {"loan of dune to alice on day 1", "open"}, {"member alice", "1 open"}}
	back := [][]any{{"loan of dune to alice on day 1", "returned"}}
	for name, c := range map[string]struct {
		events []loans.Event
		want   [][]any
	}{
		"a loan":                  {[]loans.Event{borrow}, out},
		"a book that is out":      {[]loans.Event{borrow, {Action: loans.Borrow, Book: "dune", Member: "bob"}}, out},
		"another member's return": {[]loans.Event{borrow, {Action: loans.Return, Book: "dune", Member: "bob"}}, out},
		"a return with no loan":   {[]loans.Event{giveBack}, nil},
		"a return":                {[]loans.Event{borrow, giveBack}, back},
		"twice in one day":        {[]loans.Event{borrow, giveBack, borrow}, append(back, out...)},
	} {
		if got := loans.Model().Expect(c.events); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestStreamsReachEveryCaseAndReturnOnlyWhatIsOut(t *testing.T) {
	var returns, refusals, sameDay int
	for seed := range 200 {
		holder, lent := map[string]string{}, map[loans.Event]bool{}
		for _, e := range loans.Streams().Example(seed) {
			e.ID = ""
			switch {
			case e.Action == loans.Return && holder[e.Book] != e.Member:
				t.Fatalf("seed %d: %+v has no loan", seed, e)
			case e.Action == loans.Return:
				delete(holder, e.Book)
				returns++
			case holder[e.Book] != "":
				refusals++
			default:
				if lent[e] {
					sameDay++
				}
				holder[e.Book], lent[e] = e.Member, true
			}
		}
	}
	if returns == 0 || refusals == 0 || sameDay == 0 {
		t.Errorf("%d returns, %d refusals, %d second loans on one day; want some of each", returns, refusals, sameDay)
	}
}
