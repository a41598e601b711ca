// Package demo puts the catalog's strategies through the harness.
package demo

import (
	"github.com/redis/go-redis/v9/logging"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/catalog"
)

// The strategies' Redis client would complain, amid our own output, of the connections that faults cut.
func init() { logging.Disable() }

// Config returns the check of a strategy, with the default search settings.
// The expected verdict is no part of it.
func Config(s catalog.Strategy) harness.Config[models.Event] {
	return harness.Config[models.Event]{
		Name: s.Name, Target: s.Target,
		Schema: s.Schema, Rows: s.Rows,
		Events: s.Events, Streams: s.Streams,
		Model: s.Model, Rules: s.Rules,
	}
}

// Quick is Config with no samples, searched only as deep as the strategy's group needs.
func Quick(s catalog.Strategy) harness.Config[models.Event] {
	cfg := Config(s)
	cfg.Depth, cfg.Samples = s.Depth, -1
	return cfg
}
