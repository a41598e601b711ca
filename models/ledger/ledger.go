// Package ledger is the reference model of account balances: every account
// opens empty, and its balance is the sum of the deltas posted to it.
package ledger

import (
	"strconv"

	"pgregory.net/rapid"

	"github.com/redeliver/redeliver/models"
)

// An Event moves one account's balance. It carries both the change and its
// result, so that a consumer may write either.
type Event struct {
	ID      string `json:"id"`
	Account string `json:"account"`
	Delta   int64  `json:"delta"`
	// Version counts the account's events from 1, as their producer saw them.
	Version int `json:"version"`
	// Balance is what the producer held after this event.
	Balance int64 `json:"balance"`
}

// Accounts lists the accounts that Streams draws from.
func Accounts() []string { return []string{"alice", "bob"} }

// Model predicts accounts(id, balance), which may be a table or a view. Empty
// accounts are left out, so they need not have rows.
func Model() models.Model[Event] {
	return models.Model[Event]{
		Query: "SELECT id, balance FROM accounts WHERE balance <> 0",
		Expect: func(events []Event) (rows [][]any) {
			balances := map[string]int64{}
			for _, e := range events {
				balances[e.Account] += e.Delta
			}
			for _, e := range events {
				if balance := balances[e.Account]; balance != 0 {
					rows = append(rows, []any{e.Account, balance})
					delete(balances, e.Account)
				}
			}
			return rows
		},
	}
}

// Number returns the events as one producer would send them: from each one's
// Account and Delta it fills in the rest.
func Number(events ...Event) []Event {
	numbered := make([]Event, len(events))
	last := map[string]Event{}
	for i, e := range events {
		e.ID = "e" + strconv.Itoa(i+1)
		e.Version, e.Balance = last[e.Account].Version+1, last[e.Account].Balance+e.Delta
		numbered[i], last[e.Account] = e, e
	}
	return numbered
}

// Streams draws up to six numbered events. No delta is 0, so each has an effect.
func Streams() *rapid.Generator[[]Event] {
	event := rapid.Custom(func(t *rapid.T) Event {
		return Event{
			Account: rapid.SampledFrom(Accounts()).Draw(t, "account"),
			Delta:   rapid.OneOf(rapid.Int64Range(1, 100), rapid.Int64Range(-100, -1)).Draw(t, "delta"),
		}
	})
	return rapid.Map(rapid.SliceOfN(event, 1, 6), func(events []Event) []Event { return Number(events...) })
}
