package harness

import (
	"context"
	"time"

	"pgregory.net/rapid"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
)

// Rules say how events reach the consumer and what it promises.
type Rules = models.Rules

// Config describes a check. It needs a Target, Schema or Migrate, and Events or
// Streams; every other field has a useful zero value. Events travel as JSON, so
// E must survive encoding/json. An E of models.Event is used as it is.
type Config[E any] struct {
	// Name labels the result. Check uses the test's name.
	Name   string
	Target targets.Target

	// Schema is SQL that makes the tables. Migrate does so by other means, through
	// the URL that it is given. Rows is SQL that adds starting rows after either.
	Schema  string
	Migrate func(ctx context.Context, databaseURL string) error
	Rows    string

	// Events are samples, in an order in which they could have been produced.
	Events []E
	// Streams draws more such lists. Without Events, the samples are drawn too.
	Streams *rapid.Generator[[]E]
	// ID names an event. The default reads the JSON field "id", in any letter case.
	ID func(E) string
	// Key groups events for Rules.PerKey.
	Key func(E) string

	// Model predicts the state. Without one, the consumer's own clean runs do.
	Model models.Model[E]
	Rules Rules

	// Seed chooses the samples. The same seed gives the same plans.
	Seed uint64
	// Budget bounds the search. The default is 60s.
	Budget time.Duration
	// Workers is how many trials run at once. The default suits the machine.
	Workers int
	// Depth is 1 or 2, the default.
	Depth int
	// Samples is how many random plans are tried. The default is 200; below 0, none.
	Samples int
	// Replays run before the search, and a violation among them ends the run.
	Replays []models.Replay
	// ReplayOnly skips the search.
	ReplayOnly bool

	// Postgres is a URL, "docker", "local" or "embedded". The default is
	// REDELIVER_POSTGRES, or else the first of those three that is available.
	Postgres string
	// Progress is called often, from one goroutine at a time.
	Progress func(models.Progress)
}

// A SetupError is a mistake in one field of a Config. Field is its name, such as
// Schema or Invariants; Index is the entry at fault in a list, and Line in SQL.
type SetupError = lab.SetupError
