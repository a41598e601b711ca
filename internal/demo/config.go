// Package demo puts the catalog's strategies through the harness.
package demo

import (
	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/catalog"
)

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
