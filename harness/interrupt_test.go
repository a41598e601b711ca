package harness_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/inproc"
)

// Wherever the end comes, statements are waiting for a lock that another instance holds.
func TestATrialEndsWithItsContextAmidLockWaits(t *testing.T) {
	t.Parallel()
	cfg := quick(inproc.Pgx(guarded(add, "SELECT pg_sleep(0.01)")))
	runner, _ := open(t, cfg)
	var list []deposit
	for i := range 1500 {
		list = append(list, deposit{compact(t, i), 1, 1})
	}
	events, err := cfg.Encode(list)
	if err != nil {
		t.Fatal(err)
	}
	plan := models.Clean(events)
	plan.Free = 8
	for i := range 8 {
		ctx, done := context.WithTimeout(t.Context(), time.Duration(200+7*i)*time.Millisecond)
		if _, _, err := runner.Try(ctx, plan); !errors.Is(ctx.Err(), context.DeadlineExceeded) || err == nil {
			t.Fatalf("the trial ended with %v", err)
		}
		done()
	}
}
