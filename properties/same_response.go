package properties

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
)

// sameResponse: a repeat gets the first answer, rejections included and nacks not.
func (o Oracle) sameResponse(h *models.History) []models.Violation {
	if i := slices.IndexFunc(h.Attempts, func(a models.Attempt) bool { return a.Answer.Breach != "" }); i >= 0 {
		a := h.Attempts[i]
		return []models.Violation{{Property: models.SameResponse, Kind: models.Breach, Event: a.Event, Message: a.Answer.Breach}}
	}
	if !o.Rules.SameResponse {
		return nil
	}
	first := map[string]string{}
	for _, a := range slices.SortedStableFunc(slices.Values(h.Attempts), func(a, b models.Attempt) int { return cmp.Compare(a.End, b.End) }) {
		if a.Event == "" || !a.Answer.Outcome.Final() {
			continue
		}
		said := o.spell(a.Answer)
		if earlier, repeat := first[a.Event]; repeat && earlier != said {
			return []models.Violation{{
				Property: models.SameResponse, Kind: models.Changed, Event: a.Event,
				Message: fmt.Sprintf("%s was first answered %.200s and then %.200s", a.Event, earlier, said),
				Diffs: []models.Diff{{
					Table: "response", Columns: []string{"event", "answer"},
					Expected: [][]string{{a.Event, earlier}}, Actual: [][]string{{a.Event, said}},
				}},
			}}
		}
		first[a.Event] = said
	}
	return nil
}

// spell writes an answer so that equal ones are the same text.
func (o Oracle) spell(a models.Answer) string {
	text := string(a.Outcome)
	if a.Status != 0 {
		text += fmt.Sprint(" ", a.Status)
	}
	decoder := json.NewDecoder(bytes.NewReader(a.Response))
	decoder.UseNumber()
	var response any
	if decoder.Decode(&response) != nil || response == nil {
		return text
	}
	for _, path := range o.Rules.ResponseIgnore {
		remove(response, strings.Split(path, "."))
	}
	sorted, _ := json.Marshal(response) // it has just been decoded
	return text + " " + string(sorted)
}

// remove deletes a path from a document, in each element of any array on the way.
func remove(value any, path []string) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			remove(element, path)
		}
	case map[string]any:
		if len(path) == 1 {
			delete(value, path[0])
		} else {
			remove(value[path[0]], path[1:])
		}
	}
}
