package shrink

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/redeliver/redeliver/internal/jsonleaf"
	"github.com/redeliver/redeliver/models"
)

// maxValues bounds the payload values that are tried.
const maxValues = 24

// smallerValues turns the numbers that reach the database into the smallest
// that keep them apart. The story must stay the same, step for step: a payload
// that takes another course may be one that no producer would send.
func smallerValues(h *models.History, fails Fails) *models.History {
	type place struct{ path, value string }
	var (
		places []place
		taken  = map[place]bool{}
	)
	for _, e := range h.Plan.Events {
		for _, leaf := range jsonleaf.All(e.Body) {
			p := place{leaf.Path, leaf.Value}
			names := leaf.Value == e.ID || leaf.Value == e.Key || slices.Contains(slices.Collect(maps.Values(e.Headers)), leaf.Value)
			if leaf.Number && !taken[p] && !names && reaches(h, leaf.Value) {
				places = append(places, p)
			}
			taken[p] = true
		}
	}
	for _, p := range places[:min(len(places), maxValues)] {
		n, err := strconv.ParseInt(p.value, 10, 64)
		for small := int64(1); err == nil && small < max(n, -n); small++ {
			to := place{p.path, strconv.FormatInt(small*max(min(n, 1), -1), 10)}
			if taken[to] {
				continue
			}
			plan := h.Plan.Clone()
			for i, e := range plan.Events {
				plan.Events[i].Body = jsonleaf.Replace(e.Body, func(leaf jsonleaf.Leaf) (string, bool) {
					return to.value, leaf.Number && p == place{leaf.Path, leaf.Value}
				})
			}
			if smaller := fails(plan); smaller != nil && story(smaller) == story(h) {
				h, taken[to], taken[p] = smaller, true, false
			}
			break
		}
	}
	return h
}

func reaches(h *models.History, value string) bool {
	return slices.ContainsFunc(h.Steps, func(s models.Step) bool {
		return s.Gated() && (slices.Contains(s.Args, value) || len(s.Args) == 0 && strings.Contains(s.Text, value))
	})
}

func story(h *models.History) string {
	var text strings.Builder
	for _, s := range h.Steps {
		fmt.Fprintln(&text, s.Kind, s.Actor, s.Fingerprint, s.Rows, s.Code)
	}
	for _, a := range h.Attempts {
		fmt.Fprintln(&text, a.Answer.Outcome)
	}
	return text.String()
}
