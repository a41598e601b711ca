package soak

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/redeliver/redeliver/internal/jsonleaf"
	"github.com/redeliver/redeliver/models"
)

// A reach is how much of a list of events gets new names when it is copied.
type reach int

const (
	// everyName: the ids, the keys, and whatever else looks like an id.
	everyName reach = iota
	// unseededNames: those of them that the starting rows do not mention.
	unseededNames
	// idsAlone: the events' own ids.
	idsAlone
)

var (
	idField = regexp.MustCompile(`(^|[._-])(?i:id|uuid|key)$|[a-z](Id|ID)$`)
	idValue = regexp.MustCompile(`^[A-Za-z]+[_-]\w*\d\w*$|^[[:xdigit:]]{8}-[[:xdigit:]-]{27}$`)
	word    = regexp.MustCompile(`[\w.@-]+`)
)

// A copier makes more events out of a few, by giving them new names.
type copier struct {
	reach reach
	// byValue also takes a text such as ord_1 for a name, whatever its field is called.
	byValue bool
	// seeded holds the words of the schema and the starting rows.
	seeded map[string]bool
}

func newCopier(r reach, byValue bool, sql string) copier {
	c := copier{r, byValue, map[string]bool{}}
	for _, w := range word.FindAllString(sql, -1) {
		c.seeded[w] = true
	}
	return c
}

// copy returns the events under new names, which it numbers from next on.
// Names that were alike stay alike, and numbers stay in order.
func (c copier) copy(events []models.Event, next *int) []models.Event {
	ids, others := map[string]string{}, map[string]string{}
	other := func(value string) {
		if value != "" && (c.reach == everyName || c.reach == unseededNames && !c.seeded[value]) {
			others[value] = ""
		}
	}
	idPaths := pathsOf(events, func(e models.Event) string { return e.ID })
	keyPaths := pathsOf(events, func(e models.Event) string { return e.Key })
	names := func(leaf jsonleaf.Leaf) bool {
		return keyPaths[leaf.Path] || idField.MatchString(leaf.Path) || c.byValue && idValue.MatchString(leaf.Value)
	}
	for _, e := range events {
		ids[e.ID] = ""
		other(e.Key)
		for _, leaf := range jsonleaf.All(e.Body) {
			if names(leaf) && !idPaths[leaf.Path] {
				other(leaf.Value)
			}
		}
	}
	all := slices.Concat(slices.Collect(maps.Keys(ids)), slices.Collect(maps.Keys(others)))
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	for _, old := range slices.Compact(all) {
		*next++
		for _, set := range []map[string]string{ids, others} {
			if _, ok := set[old]; ok {
				set[old] = rename(old, *next)
			}
		}
	}

	copied := make([]models.Event, len(events))
	for i, e := range events {
		copied[i] = models.Event{ID: ids[e.ID], Key: cmp.Or(others[e.Key], e.Key), Headers: maps.Clone(e.Headers)}
		for name, value := range e.Headers {
			if value == e.ID {
				copied[i].Headers[name] = ids[e.ID]
			}
		}
		copied[i].Body = jsonleaf.Replace(e.Body, func(leaf jsonleaf.Leaf) (name string, ok bool) {
			if idPaths[leaf.Path] {
				name = ids[leaf.Value]
			} else if names(leaf) {
				name = others[leaf.Value]
			}
			return name, name != ""
		})
	}
	return copied
}

// pathsOf returns the places at which every event's body has that event's value.
func pathsOf(events []models.Event, value func(models.Event) string) map[string]bool {
	counts, paths := map[string]int{}, map[string]bool{}
	for _, e := range events {
		for _, leaf := range jsonleaf.All(e.Body) {
			if leaf.Value == value(e) && leaf.Value != "" {
				if counts[leaf.Path]++; counts[leaf.Path] == len(events) {
					paths[leaf.Path] = true
				}
			}
		}
	}
	// With few events, an amount can equal an id by chance.
	if slices.ContainsFunc(slices.Collect(maps.Keys(paths)), idField.MatchString) {
		maps.DeleteFunc(paths, func(path string, _ bool) bool { return !idField.MatchString(path) })
	}
	return paths
}

// rename returns the nth new name, in the form of the old: a number that fits an int4, a UUID or text.
func rename(old string, n int) string {
	if _, err := strconv.ParseFloat(old, 64); err == nil {
		return strconv.Itoa(1_000_000 + n)
	}
	if len(old) == 36 && uuid.Validate(old) == nil {
		id := uuid.NewSHA1(uuid.Nil, []byte(strconv.Itoa(n))).String()
		return id[:14] + old[14:15] + id[15:] // with the old one's version
	}
	return old + "_" + strconv.Itoa(n)
}
