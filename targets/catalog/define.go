package catalog

import (
	"encoding/json"
	"strings"

	"pgregory.net/rapid"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
)

// A group starts from one Strategy that holds its tables and events. These
// methods derive the members from it.

func (s Strategy) safe(name string, target targets.Target, summary string) Strategy {
	s.Name, s.Target, s.Summary, s.Want = name, target, summary, Expectation{Verdict: models.Pass}
	return s
}

func (s Strategy) broken(name string, target targets.Target, want Expectation, summary string) Strategy {
	s.Name, s.Target, s.Summary, s.Want = name, target, summary, want
	return s
}

// with adds tables.
func (s Strategy) with(schema string) Strategy {
	s.Schema += "\n" + schema
	return s
}

// on replaces the events. The group's streams go too, as they draw another sort.
func (s Strategy) on(events []models.Event) Strategy {
	s.Events, s.Streams = events, nil
	return s
}

// unmodelled compares every table with the consumer's own clean runs.
func (s Strategy) unmodelled() Strategy {
	s.Model = models.Model[models.Event]{}
	return s
}

func (s Strategy) under(rules models.Rules) Strategy {
	s.Rules = rules
	return s
}

func violates(property models.Property, kinds ...string) Expectation {
	return Expectation{Verdict: models.Fail, Property: property, Kinds: kinds}
}

func duplicated() Expectation { return violates(models.ExactlyOnce, models.Duplicated) }
func lost() Expectation       { return violates(models.ExactlyOnce, models.Lost) }

// insertIDs returns the SQL that gives a table one row for each id.
func insertIDs(table string, ids []string) string {
	return "INSERT INTO " + table + " (id) VALUES ('" + strings.Join(ids, "'), ('") + "');"
}

// encode erases the type of events, which are the catalog's own plain structs.
// An event's key is its account, if it has one.
func encode[E any](events ...E) []models.Event {
	encoded := make([]models.Event, len(events))
	for i, e := range events {
		body, _ := json.Marshal(e)
		head := decode[struct{ ID, Account string }](body)
		encoded[i] = models.Event{ID: head.ID, Key: head.Account, Body: body}
	}
	return encoded
}

// decode reads what encode wrote, or a shrunk form of it with the same shape.
func decode[E any](body json.RawMessage) (e E) {
	_ = json.Unmarshal(body, &e)
	return e
}

func encodeStreams[E any](streams *rapid.Generator[[]E]) *rapid.Generator[[]models.Event] {
	return rapid.Map(streams, func(events []E) []models.Event { return encode(events...) })
}

func encodeModel[E any](model models.Model[E]) models.Model[models.Event] {
	return models.Model[models.Event]{Query: model.Query, Expect: func(events []models.Event) [][]any {
		typed := make([]E, len(events))
		for i, e := range events {
			typed[i] = decode[E](e.Body)
		}
		return model.Expect(typed)
	}}
}
