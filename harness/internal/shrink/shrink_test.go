package shrink

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/redeliver/redeliver/models"
)

// The bug needs e3 after e1, with a cut in e3. Every third run misses it.
func TestAFlakyRunDoesNotStopTheShrinker(t *testing.T) {
	runs := 0
	fails := func(plan models.Plan) *models.History {
		place := func(id string) int {
			return slices.IndexFunc(plan.Deliveries, func(d models.Delivery) bool { return slices.Contains(d.Events, id) })
		}
		cut := slices.ContainsFunc(plan.Faults, func(f models.Fault) bool { return f.Kind == models.CutAfter && f.At.Actor == "e3#1" })
		if runs++; runs%3 == 0 || !cut || place("e1") < 0 || place("e3") <= place("e1") {
			return nil
		}
		return &models.History{Plan: plan, Steps: []models.Step{{Kind: models.SQL, Args: []string{"41", "43"}}}}
	}
	var events []models.Event
	for i := range 6 {
		events = append(events, models.Event{ID: fmt.Sprint("e", i), Body: fmt.Appendf(nil, `{"n":%d,"unused":9}`, 40+i)})
	}
	plan := models.Clean(events)
	plan.Deliveries = append(plan.Deliveries, models.Deliver("e3", "e5"), models.Delivery{Delay: 1}, models.Deliver("e1"))
	plan.Holds = []models.Hold{{At: models.Point{Actor: "e0#1", Nth: 1}, Until: models.Point{Actor: "e1#1"}}}
	plan.Faults = []models.Fault{
		{Kind: models.Crash, At: models.Point{Actor: "e1#2", Nth: 1}},
		{Kind: models.CutAfter, How: models.Reset, At: models.Point{Actor: "e3#1", Step: "commit", Nth: 1}},
	}
	smallest := History(fails(plan), fails).Plan
	if smallest.Events[0].Body[6] != ',' && smallest.Events[1].Body[6] != ',' {
		t.Errorf("no value was shrunk: %s %s", smallest.Events[0].Body, smallest.Events[1].Body)
	}
	smallest.Events = nil
	got, _ := json.Marshal(smallest)
	const want = `{"events":null,"deliveries":[{"events":["e1"]},{"events":["e3"]}],` +
		`"faults":[{"kind":"cut-after","at":{"actor":"e3#1","step":"commit","nth":1},"how":"close"}]}`
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}
