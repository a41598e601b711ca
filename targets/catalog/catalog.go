// Package catalog holds the strategies: small consumers, broken and safe, each
// with the verdict that it should get. The safe ones are written to be copied.
package catalog

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
)

// A Strategy is one way of writing a consumer, with all that a check of it needs.
type Strategy struct {
	// Name is "group/name".
	Name    string
	Summary string
	Target  targets.Target

	Schema string
	Rows   string
	Events []models.Event
	// Streams and Model are optional.
	Streams *rapid.Generator[[]models.Event]
	Model   models.Model[models.Event]
	Rules   models.Rules

	// Depth is how deep a search must go to tell its group's broken strategies from the safe ones.
	Depth int
	Want  Expectation
}

// An Expectation is the verdict that a strategy deserves.
type Expectation struct {
	Verdict models.Verdict
	// Property is the one that a failure violates, in any of Kinds if they are given.
	Property models.Property
	Kinds    []string
}

// Met reports whether r is the expected verdict. A failure may show further violations.
func (x Expectation) Met(r models.Result) bool {
	return r.Verdict == x.Verdict && (x.Verdict != models.Fail || slices.ContainsFunc(r.Violations, x.Matches))
}

// Matches reports whether v is the expected violation.
func (x Expectation) Matches(v models.Violation) bool {
	return v.Property == x.Property && (len(x.Kinds) == 0 || slices.Contains(x.Kinds, v.Kind))
}

func (x Expectation) String() string {
	switch {
	case x.Verdict != models.Fail:
		return string(x.Verdict)
	case len(x.Kinds) == 0:
		return string(x.Property)
	}
	return string(x.Property) + ": " + strings.Join(x.Kinds, " or ")
}

// All returns every strategy, group by group.
func All() []Strategy {
	all := slices.Concat(
		guardStrategies(), versionStrategies(), postingStrategies(),
		loanStrategies(), keyStrategies(), objectStrategies(), errorStrategies(), isolationStrategies(),
		outboxStrategies(), workerStrategies(), timeStrategies(), chargeStrategies(), redisStrategies(), batchStrategies(),
		pairStrategies(),
	)
	for i := range all {
		s := &all[i]
		s.Depth = max(s.Depth, 1)
		// These consumers answer at once and poll every few milliseconds.
		s.Rules.Watch, s.Rules.Timeout = 100*time.Millisecond, 2*time.Second
	}
	return all
}

// Select returns the strategies that any of the patterns names, in the order of
// All. A pattern is a strategy's name, a group's, or a glob such as ledger/version-*.
// With no patterns it returns them all; one that names nothing is an error.
func Select(patterns ...string) ([]Strategy, error) {
	all := All()
	if len(patterns) == 0 {
		return all, nil
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(all, func(s Strategy) bool { return s.named(pattern) }) {
			return nil, fmt.Errorf("no strategy or group is named %q", pattern)
		}
	}
	return slices.DeleteFunc(all, func(s Strategy) bool { return !slices.ContainsFunc(patterns, s.named) }), nil
}

func (s Strategy) named(pattern string) bool {
	pattern = strings.ToLower(pattern)
	matched, _ := path.Match(pattern, s.Name) // a malformed glob matches nothing
	return matched || path.Dir(s.Name) == strings.TrimSuffix(pattern, "/")
}
