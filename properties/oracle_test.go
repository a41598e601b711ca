package properties

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties/shape"
)

// history reads a timeline such as "A( B( B) A)", in which each delivery acks, and ends with one cell.
func history(timeline, cell string) *models.History {
	h, open := &models.History{}, map[string]int{}
	for at, mark := range strings.Fields(timeline) {
		id := mark[:len(mark)-1]
		if _, known := open[id]; !known {
			h.Plan.Events = append(h.Plan.Events, models.Event{ID: id})
		}
		if strings.HasSuffix(mark, ")") {
			h.Attempts[open[id]].End = at
			continue
		}
		open[id], h.Plan.Deliveries = len(h.Attempts), append(h.Plan.Deliveries, models.Deliver(id))
		h.Attempts = append(h.Attempts, models.Attempt{Event: id, Start: at, Answer: models.Answer{Outcome: models.Ack}})
	}
	h.State.Tables = []models.Table{{Name: "t", Columns: []models.Column{{Name: "v"}}, Rows: []models.Row{{cell}}}}
	return h
}

// oracle is that of a consumer whose one cell is fold of the events.
func oracle(fold func(ids []string) string) Oracle {
	return Oracle{Shapes: shape.New(nil, nil), Reference: func(plan models.Plan) (*models.History, error) {
		var ids []string
		for _, d := range plan.Deliveries {
			ids = append(ids, d.Events...)
		}
		return history("", fold(ids)), nil
	}}
}

func TestAnOrderMustAgreeWithWhatHappened(t *testing.T) {
	appended := oracle(func(ids []string) string { return strings.Join(ids, "") })
	for _, c := range []struct {
		timeline, cell string
		ok             bool
	}{
		{"A( A) B( B)", "AB", true},
		{"A( A) B( B)", "BA", false},
		{"A( B( B) A)", "AB", true},
		{"A( B( B) A)", "BA", true},
		{"A( A) B( B) A( A)", "AB", true},
		{"A( A) B( B) A( A)", "BA", false},
		{"A( B( B) C( C) A)", "BAC", true},
		{"A( B( B) C( C) A)", "CAB", false},
	} {
		if found, err := appended.Judge(history(c.timeline, c.cell), true); err != nil || c.ok != (len(found) == 0) {
			t.Errorf("%s ending in %s: %v %v", c.timeline, c.cell, found, err)
		}
	}
}

func sum(ids []string) string {
	total := 0
	for _, id := range ids {
		total += map[string]int{"A": 10, "B": -3}[id] + len(id) - 1
	}
	return fmt.Sprint(total)
}

func TestKinds(t *testing.T) {
	for _, c := range [][4]string{
		{"A( A) B( B) B( B)", "4", models.Duplicated, "B"},
		{"A( A) B( B) B( B)", "10", models.Lost, "B"},
		{"A( A) A( A) B( B)", "17", models.Duplicated, "A"},
		{"A( B( B) A)", "99", models.Diverged, ""},
	} {
		h := history(c[0], c[1])
		h.Plan.Free = 2
		if found, _ := oracle(sum).Judge(h, true); len(found) != 1 || found[0].Kind != c[2] || found[0].Event != c[3] {
			t.Errorf("%q: %+v", c, found)
		}
	}
}

func TestTooManyOrders(t *testing.T) {
	var opens, closes string
	for i := range 12 {
		opens, closes = opens+fmt.Sprintf("e%d( ", i), closes+fmt.Sprintf("e%d) ", i)
	}
	h := history(opens+closes, "wrong")
	if found, err := oracle(sum).Judge(h, true); len(found) != 1 || err != nil {
		t.Errorf("events that commute: %v %v", found, err)
	}
	if _, err := oracle(func(ids []string) string { return strings.Join(ids, "") }).Judge(h, true); !errors.Is(err, ErrUndecided) {
		t.Errorf("events that do not: %v", err)
	}
}
