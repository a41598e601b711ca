package soak

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/redeliver/redeliver/models"
)

const (
	// inFlight deliveries really overlap. They come from abreast lists, so that those of one list seldom do.
	inFlight = 6
	abreast  = 48
	// One event in so many is duplicated, meets a fault, or kills its instance.
	duplicateEvery = 20
	faultEvery     = 40
	crashEvery     = 1000
	// A stream with restarts has one in so many events, and one more.
	restartEvery = 5000
)

// A load says how a long stream is disturbed.
type load struct {
	// steps is the most that a delivery takes, and batch the most events in one.
	steps, batch int
	// repeats allows duplicates and lost acks, and workers aims at background work too.
	repeats, workers bool
	// inOrder faults only the last event of each list, so that none overtakes another of its own.
	inOrder  bool
	restarts bool
}

// plan weaves lists of events into one stream with steady faults.
func (l load) plan(random *rand.Rand, lists [][]models.Event) models.Plan {
	plan := models.Plan{Free: inFlight}
	type sending struct {
		id string
		at int
	}
	var sendings []sending
	for group := range slices.Chunk(lists, abreast) {
		for i := range len(slices.MaxFunc(group, func(a, b []models.Event) int { return len(a) - len(b) })) {
			for _, list := range group {
				if i >= len(list) {
					continue
				}
				e, at := list[i], len(plan.Events)
				plan.Events, sendings = append(plan.Events, e), append(sendings, sending{e.ID, at})
				if l.repeats && random.IntN(duplicateEvery) == 0 {
					// At once, or any distance later, each order of magnitude as likely as the next.
					sendings = append(sendings, sending{e.ID, at + pick(random, 0, random.IntN(1<<random.IntN(18)))})
				}
				if random.IntN(faultEvery) == 0 && (!l.inOrder || i == len(list)-1) {
					plan.Faults = append(plan.Faults, l.fault(random, e.ID, at))
				}
			}
		}
	}
	slices.SortStableFunc(sendings, func(a, b sending) int { return cmp.Compare(a.at, b.at) })
	for len(sendings) > 0 {
		var d models.Delivery
		for range min(1+random.IntN(l.batch), len(sendings)) {
			d.Events, sendings = append(d.Events, sendings[0].id), sendings[1:]
		}
		plan.Deliveries = append(plan.Deliveries, d)
	}
	for n := len(plan.Events)/restartEvery + 1; l.restarts && n > 0; n-- {
		after := models.DeliveryActor(pick(random, plan.Deliveries[:len(plan.Deliveries)*3/4+1]...).Events[0], 1)
		plan.Faults = append(plan.Faults, models.Fault{Kind: models.Crash, How: models.OfPostgres, At: models.Point{Actor: after, Step: models.AfterAck}})
	}
	return plan
}

// fault draws one for the event that has so many before it.
func (l load) fault(random *rand.Rand, id string, before int) models.Fault {
	actor := models.DeliveryActor(id, 1)
	at := models.Point{Actor: actor, Nth: 1 + random.IntN(l.steps)}
	if l.workers && random.IntN(2) == 0 {
		at = models.Point{Actor: models.WorkerActor(1 + random.IntN(2)), Nth: 1 + before}
	}
	if random.IntN(crashEvery/faultEvery) == 0 {
		return models.Fault{Kind: models.Crash, At: at}
	}
	choices := []models.Fault{
		{Kind: models.CutBefore, At: at, How: pick(random, models.Close, models.Reset)},
		{Kind: models.CutAfter, At: at, How: pick(random, models.Close, models.Reset)},
		{Kind: models.SQLError, At: at, How: pick(random, models.SerializationFailure, models.DeadlockDetected, models.QueryCanceled)},
		{Kind: models.Network, At: at, How: pick(random, models.Latency, models.Slicer, models.LimitData)},
	}
	if l.repeats {
		choices = append(choices, models.Fault{Kind: models.LostAck, At: models.Point{Actor: actor, Step: models.AtAck}})
	}
	return pick(random, choices...)
}
