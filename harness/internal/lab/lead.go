package lab

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/models"
)

const (
	// leadSteps is how many steps it takes for writing their rows to be quicker than running them.
	leadSteps = 16
	// leadLife keeps the clock readings in a lead's rows recent.
	leadLife = 2 * time.Second
)

// A lead is made once, by the first rig that needs it.
type lead struct {
	once sync.Once
	*trial.Lead
	began time.Time
}

// lead returns a head start for a case, or nil. Only an enumerated plan with a fault
// or a hold gets one, since it is followed by many more that begin alike.
func (r *Rig) lead(ctx context.Context, c Case) (_ *trial.Lead, err error) {
	l := r.lab
	if c.Drawn || c.Watch || len(c.Plan.Faults)+len(c.Plan.Holds) == 0 {
		return nil, nil
	}
	plan := models.Plan{Deliveries: c.Plan.Deliveries[:l.Leading(c.Plan)]}
	if len(plan.Deliveries)*len(l.Clean.Steps) < leadSteps*len(l.Events) {
		return nil, nil
	}
	plan.Events = slices.DeleteFunc(slices.Clone(c.Plan.Events), func(e models.Event) bool {
		return !slices.ContainsFunc(plan.Deliveries, func(d models.Delivery) bool { return d.Events[0] == e.ID })
	})
	key := referenceKey(plan)
	l.mu.Lock()
	maps.DeleteFunc(l.leads, func(_ string, old *lead) bool { return time.Since(old.began) > leadLife })
	if l.leads[key] == nil {
		l.leads[key] = &lead{began: time.Now()}
	}
	shared := l.leads[key]
	l.mu.Unlock()
	shared.once.Do(func() {
		_, err = r.use(ctx, plan, func(rig *trial.Rig) (h *models.History, err error) {
			shared.Lead, h, err = rig.Lead(ctx, plan)
			return h, err
		})
	})
	return shared.Lead, err
}
