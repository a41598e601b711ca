package properties

import (
	"fmt"
	"slices"

	"github.com/redeliver/redeliver/models"
)

// modelTable is the name under which the rows of a model's query are compared.
const modelTable = "model"

// observed prepares the rows of the model's query for comparing with Go values.
func observed(t models.Table) models.Table {
	t.Name, t.Columns, t.Rows = modelTable, slices.Clone(t.Columns), slices.Clone(t.Rows)
	for i, c := range t.Columns {
		t.Columns[i].Key = i == 0 && len(t.Columns) > 1 // it pairs rows in a diff
		for j, row := range t.Rows {
			if spelt, ok := map[string]string{"t": "true", "f": "false"}[row[i]]; ok && c.Type == "bool" {
				t.Rows[j] = slices.Replace(slices.Clone(row), i, i+1, spelt)
			}
		}
	}
	return t
}

// predict returns the model's rows for an order.
func (c comparison) predict(order []operation) (models.Table, error) {
	byID := make(map[string]models.Event, len(c.history.Plan.Events))
	for _, e := range c.history.Plan.Events {
		byID[e.ID] = e
	}
	var events []models.Event
	for _, op := range order {
		if e, ok := byID[op.event()]; ok {
			events = append(events, e)
		}
	}
	rows, err := c.Expect(events)
	table := models.Table{Name: modelTable, Columns: c.actual.Tables[len(c.actual.Tables)-1].Columns}
	for _, cells := range rows {
		if len(cells) != len(table.Columns) {
			return table, fmt.Errorf("the model's query has %d columns, and a row that it expects has %d", len(table.Columns), len(cells))
		}
		row := make(models.Row, len(cells))
		for i, cell := range cells {
			if row[i] = fmt.Sprint(cell); cell == nil {
				row[i] = models.Null
			}
		}
		table.Rows = append(table.Rows, row)
	}
	return table, err
}
