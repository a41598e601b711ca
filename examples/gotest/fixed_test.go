package credit

import (
	"testing"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/targets/inproc"
)

func TestFixed(t *testing.T) {
	harness.Check(t, harness.Config[Event]{
		Target: inproc.Pgx(Fixed),
		Schema: Schema,
		Events: []Event{{"evt_1", "acct_1", 100}, {"evt_2", "acct_1", 25}},
	})
}
