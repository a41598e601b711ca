package lab

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/internal/jsonleaf"
	"github.com/redeliver/redeliver/models"
)

// kinds gives events that behave alike the same kind: their statements, whether
// those found rows, the tables that changed, and the type that they name.
func kinds(clean *models.History, changed [][]string) map[string]string {
	traces, tables, current, delivery := map[string]string{}, map[string]string{}, "", -1
	for _, s := range clean.Steps {
		switch s.Kind {
		case models.Sent:
			if current, delivery = s.Args[0], delivery+1; delivery < len(changed) {
				tables[current] += fmt.Sprint(changed[delivery])
			}
		case models.Answered:
			traces[current] += s.Text
		default:
			traces[current] += fmt.Sprint(s.Fingerprint, min(s.Rows, 1), s.Code, "\n")
		}
	}
	// In a long list only the first deliveries are watched. The others are like those with their trace.
	byEvent, latest := map[string]string{}, map[string]string{}
	for _, e := range clean.Plan.Events {
		trace := traces[e.ID] + namedType(e)
		latest[trace] = cmp.Or(tables[e.ID], latest[trace])
		byEvent[e.ID] = fmt.Sprintf("%x", sha256.Sum256([]byte(trace+latest[trace])))
	}
	return byEvent
}

// namedType returns the value of the field that, by custom, says what kind of event this is.
func namedType(e models.Event) (name string) {
	for _, leaf := range jsonleaf.All(e.Body) {
		if slices.Contains([]string{"type", "kind", "event", "event_type", "eventtype", "op", "action", "topic"}, strings.ToLower(leaf.Path)) && leaf.Value != e.ID {
			name += leaf.Value
		}
	}
	return name
}
