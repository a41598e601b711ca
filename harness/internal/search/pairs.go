package search

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/internal/jsonleaf"
	"github.com/redeliver/redeliver/models"
)

const (
	// reach is how far back an event looks for another to race with.
	reach = 60
	// relationsFirst is how many ways of being related depth 1 tries for each two kinds. Depth 2 has the rest.
	relationsFirst = 6
)

// A pair is two sample events, by index, of which the first was produced first.
type pair struct {
	first, second int
	// shared names the fields in which they hold the same value.
	shared []string
}

// samples are the user's events with the values that can tie them together.
type samples struct {
	events []models.Event
	// values maps, for each event, a value to the paths at which it stands.
	values []map[string][]string
	// common holds the fields, as shared names them, that only say what kind an event is.
	common map[string]bool
}

func newSamples(events []models.Event, kinds map[string]string) samples {
	s := samples{events: events, common: map[string]bool{}}
	first := map[[2]string]string{} // a value by kind and path
	for _, e := range events {
		values := map[string][]string{}
		for _, leaf := range jsonleaf.All(e.Body) {
			values[leaf.Value] = append(values[leaf.Value], leaf.Path)
			at, fields := [2]string{kinds[e.ID], leaf.Path}, leaf.Path+"="+leaf.Path
			if value, again := first[at]; !again {
				first[at] = leaf.Value
			} else if common, known := s.common[fields]; common || !known {
				s.common[fields] = value == leaf.Value
			}
		}
		if e.Key != "" {
			values["\x00"+e.Key] = []string{"(key)"}
		}
		s.values = append(s.values, values)
	}
	return s
}

func (s samples) shared(i, j int) []string {
	fields := map[string]bool{}
	for value, left := range s.values[i] {
		for _, a := range left {
			for _, b := range s.values[j][value] {
				fields[a+"="+b] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(fields))
}

// pairs returns one pair for each two kinds of event and each way in which two
// such events are related: the same account, the same book, nothing at all.
func (s samples) pairs(kinds map[string]string, ordered func(models.Event) bool) (first, rest []pair) {
	var (
		groups [][]pair
		group  = map[[2]string]int{}
		seen   = map[[3]string]bool{}
	)
	for j, b := range s.events {
		for i := j - 1; i >= max(0, j-reach); i-- {
			a := s.events[i]
			p, both := pair{i, j, s.shared(i, j)}, [2]string{kinds[a.ID], kinds[b.ID]}
			if class := [3]string{both[0], both[1], strings.Join(p.shared, "\x00")}; !seen[class] {
				seen[class] = true
				if _, ok := group[both]; !ok {
					group[both], groups = len(groups), append(groups, nil)
				}
				groups[group[both]] = append(groups[group[both]], p)
			}
		}
	}
	for _, g := range groups {
		// Those that can race go first, and among them those with the most in common.
		fixed := func(p pair) int {
			if a, b := s.events[p.first], s.events[p.second]; ordered(a) && a.Key == b.Key {
				return 1
			}
			return 0
		}
		slices.SortStableFunc(g, func(a, b pair) int { return cmp.Compare(len(b.shared), len(a.shared)) })
		taken := [2]int{}
		for _, p := range g {
			if taken[fixed(p)]++; taken[fixed(p)] <= relationsFirst {
				first = append(first, p)
			} else {
				rest = append(rest, p)
			}
		}
	}
	return first, rest
}

// related returns the pair with the earlier events that share a key or a value with either.
func (s samples) related(p pair) (events []models.Event) {
	for i, e := range s.events[:p.second+1] {
		ties := func(j int) bool {
			return slices.ContainsFunc(s.shared(i, j), func(fields string) bool { return !s.common[fields] })
		}
		if i == p.first || i == p.second || ties(p.first) || ties(p.second) {
			events = append(events, e)
		}
	}
	return events
}
