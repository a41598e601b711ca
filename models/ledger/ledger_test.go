package ledger_test

import (
	"reflect"
	"testing"

	"github.com/redeliver/redeliver/models/ledger"
)

func TestModelSumsDeltasAndOmitsEmptyAccounts(t *testing.T) {
	got := ledger.Model().Expect([]ledger.Event{
		{Account: "a", Delta: 10}, {Account: "b", Delta: 4}, {Account: "c", Delta: -7},
		{Account: "a", Delta: 5}, {Account: "b", Delta: -4},
	})
	if want := [][]any{{"a", int64(15)}, {"c", int64(-7)}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNumberCountsEachAccountApart(t *testing.T) {
	got := ledger.Number(ledger.Event{Account: "a", Delta: 10}, ledger.Event{Account: "b", Delta: 4}, ledger.Event{Account: "a", Delta: -3})
	want := []ledger.Event{
		{ID: "e1", Account: "a", Delta: 10, Version: 1, Balance: 10},
		{ID: "e2", Account: "b", Delta: 4, Version: 1, Balance: 4},
		{ID: "e3", Account: "a", Delta: -3, Version: 2, Balance: 7},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// A consumer that writes balances and one that adds deltas must be able to agree.
func TestStreamsCarryTheModelsBalances(t *testing.T) {
	for seed := range 200 {
		events := ledger.Streams().Example(seed)
		for i, e := range events {
			var predicted int64
			for _, row := range ledger.Model().Expect(events[:i+1]) {
				if row[0] == e.Account {
					predicted = row[1].(int64)
				}
			}
			if e.Delta == 0 || e.Balance != predicted {
				t.Fatalf("seed %d: %+v, where the model has %d", seed, e, predicted)
			}
		}
	}
}
