package catalog_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/catalog"
)

func names(strategies []catalog.Strategy) (names []string) {
	for _, s := range strategies {
		names = append(names, s.Name)
	}
	return names
}

func TestNamesAreWellFormedAndUnique(t *testing.T) {
	seen := map[string]bool{}
	form := regexp.MustCompile(`^[a-z]+/[a-z]+(-[a-z]+)*$`)
	for _, name := range names(catalog.All()) {
		if seen[name] || !form.MatchString(name) {
			t.Errorf("%q is repeated, or is not group/name", name)
		}
		seen[name] = true
	}
}

func TestSelect(t *testing.T) {
	charges := []string{"charges/no-key", "charges/fresh-key", "charges/stable-key"}
	for patterns, want := range map[string][]string{
		"":                           names(catalog.All()),
		"loans/key":                  {"loans/key"},
		"charges":                    charges,
		"Charges/ charges/no-key":    charges,
		"*/guard-table redis/*arker": {"ledger/guard-table", "redis/marker"},
	} {
		got, err := catalog.Select(strings.Fields(patterns)...)
		if err != nil || !slices.Equal(names(got), want) {
			t.Errorf("Select(%s) = %v, %v; want %v", patterns, names(got), err, want)
		}
	}
	for _, pattern := range []string{"ledge", "ledger/[", ""} {
		if _, err := catalog.Select("loans", pattern); err == nil || !strings.Contains(err.Error(), `"`+pattern+`"`) {
			t.Errorf("Select(%q) gave %v; want an error that names it", pattern, err)
		}
	}
}

func TestExpectationMet(t *testing.T) {
	failed := func(property models.Property, kind string) models.Result {
		return models.Result{Verdict: models.Fail, Violations: []models.Violation{{Property: property, Kind: kind}}}
	}
	pass := catalog.Expectation{Verdict: models.Pass}
	lost := catalog.Expectation{Verdict: models.Fail, Property: models.ExactlyOnce, Kinds: []string{models.Lost}}
	anyKind := catalog.Expectation{Verdict: models.Fail, Property: models.ExactlyOnce}
	for _, c := range []struct {
		want   catalog.Expectation
		result models.Result
		met    bool
	}{
		{pass, models.Result{Verdict: models.Pass}, true},
		{pass, models.Result{Verdict: models.Inconclusive}, false},
		{pass, models.Result{}, false},
		{pass, failed(models.ExactlyOnce, models.Lost), false},
		{lost, failed(models.ExactlyOnce, models.Lost), true},
		{lost, failed(models.ExactlyOnce, models.Duplicated), false},
		{lost, failed(models.EffectOnce, models.Lost), false},
		{lost, models.Result{Verdict: models.Pass}, false},
		{anyKind, failed(models.ExactlyOnce, models.Diverged), true},
	} {
		if c.want.Met(c.result) != c.met {
			t.Errorf("%v met by %+v: want %t", c.want, c.result, c.met)
		}
	}
}
