// Package streams has rapid generators of event streams with duplicates,
// crashes and concurrent redeliveries. What they draw is plain data: a plan.
package streams

import (
	"cmp"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/redeliver/redeliver/models"
)

// Options say what may happen to a stream. The zero value allows every kind of
// disturbance that needs no further setting.
type Options struct {
	// Kinds, if not empty, are the only disturbances drawn.
	Kinds []models.FaultKind
	// Steps is the most steps that one delivery takes. The default is 4.
	Steps int
	// Workers also aims at background work.
	Workers bool
	// Free makes some plans run unscheduled. Those do not replay exactly.
	Free bool
	// MaxDelay, Chores and Batch are as in models.Rules.
	MaxDelay time.Duration
	Chores   []models.Chore
	Batch    int
}

// Plans draws a list of events and a plan that disturbs its delivery. Steps are
// addressed by number, so a fault may aim past a delivery's end and never fire.
func Plans(events *rapid.Generator[[]models.Event], o Options) *rapid.Generator[models.Plan] {
	if len(o.Kinds) == 0 {
		o.Kinds = models.FaultKinds()
	}
	o.Steps = cmp.Or(o.Steps, 4)
	return rapid.Custom(func(t *rapid.T) models.Plan {
		d := drawing{t, o, models.Clean(events.Draw(t, "events"))}
		if len(d.plan.Events) > 0 {
			d.deliveries()
			d.overlaps()
			d.faults()
		}
		return d.plan
	})
}

// Sublists draws up to most of the samples, in their order. Where ordered says
// so, it leaves out no event that comes before a drawn one of the same key.
func Sublists(samples []models.Event, most int, ordered func(models.Event) bool) *rapid.Generator[[]models.Event] {
	return rapid.Custom(func(t *rapid.T) (list []models.Event) {
		// Long lists are thinned more, so that their later events get drawn too.
		skips := rapid.IntRange(0, 1+len(samples)/most).Draw(t, "skips")
		closed := map[string]bool{}
		for _, e := range samples {
			switch keyed := ordered != nil && ordered(e); {
			case len(list) == most:
				return list
			case keyed && closed[e.Key]:
			case even(t, skips+2) < skips:
				closed[e.Key] = true
			default:
				list = append(list, e)
			}
		}
		if list == nil {
			return samples[:min(1, len(samples))]
		}
		return list
	})
}

// even draws from 0 to n-1 without rapid's leaning toward small values.
func even(t *rapid.T, n int) int {
	return int(rapid.Uint32().Draw(t, "choice")*2654435761>>8) % n
}

type drawing struct {
	t *rapid.T
	Options
	plan models.Plan
}

func (d *drawing) allows(kind models.FaultKind) bool { return slices.Contains(d.Kinds, kind) }

// times draws how often to disturb the stream in some way.
func (d *drawing) times(kind models.FaultKind, most int) int {
	if !d.allows(kind) {
		return 0
	}
	return even(d.t, most+1)
}

func pick[T any](t *rapid.T, choices ...T) T { return choices[even(t, len(choices))] }

func (d *drawing) deliveries() {
	list := d.plan.Deliveries
	insert := func(from int, entries ...models.Delivery) {
		list = slices.Insert(list, from+even(d.t, len(list)-from+1), entries...)
	}
	for range d.times(models.Reorder, 2) {
		i := even(d.t, len(list))
		late := list[i]
		list = slices.Delete(list, i, i+1)
		insert(i, late)
	}
	for range d.times(models.Duplicate, 1+len(list)/2) {
		if i := even(d.t, len(list)); pick(d.t, true, false) {
			list = slices.Insert(list, i, list[i])
		} else {
			insert(i+1, list[i])
		}
	}
	for i := 0; i < len(list)-1 && d.Batch > 1; i++ {
		for len(list[i].Events) < d.Batch && i < len(list)-1 && pick(d.t, true, false) {
			list = slices.Replace(list, i, i+2, models.Deliver(slices.Concat(list[i].Events, list[i+1].Events)...))
		}
		d.plan.Split = pick(d.t, false, true)
	}
	var pause []models.Delivery
	if d.MaxDelay > 0 && d.times(models.Delay, 1) > 0 {
		pause = append(pause, models.Delivery{Delay: d.MaxDelay / time.Duration(pick(d.t, 1, 2, 10))})
	}
	for _, chore := range d.Chores {
		if pick(d.t, false, true) {
			pause = append(pause, models.Delivery{Chore: chore.Name})
		}
	}
	insert(1, pause...)
	d.plan.Deliveries = list
}

// actors names the planned deliveries, in order.
func (d *drawing) actors() (actors []models.Actor) {
	sent := map[string]int{}
	for _, delivery := range d.plan.Deliveries {
		if len(delivery.Events) > 0 {
			actors = append(actors, models.DeliveryActor(delivery.Events[0], sent[delivery.Events[0]]+1))
		}
		for _, id := range delivery.Events {
			sent[id]++
		}
	}
	return actors
}

func (d *drawing) step(actor models.Actor) models.Point {
	if d.Workers && pick(d.t, false, true) {
		return models.Point{Actor: models.WorkerActor(1), Nth: 1 + even(d.t, d.Steps*len(d.plan.Events))}
	}
	return models.Point{Actor: actor, Nth: 1 + even(d.t, d.Steps)}
}

func (d *drawing) overlaps() {
	actors := d.actors()
	timeless := !slices.ContainsFunc(d.plan.Deliveries, func(e models.Delivery) bool { return len(e.Events) == 0 })
	if d.Free && d.allows(models.Race) && timeless && even(d.t, 4) == 1 {
		d.plan.Free = 2 + even(d.t, 3)
		return
	}
	// Holding the overtaker in its turn brings in a third instance, and so on.
	for i, n := even(d.t, len(actors)), d.times(models.Race, 3); n > 0 && i < len(actors)-1; n-- {
		next := min(i+1+even(d.t, 2), len(actors)-1)
		hold := models.Hold{At: d.step(actors[i]), Until: models.Point{Actor: actors[next]}, Inside: even(d.t, 6) == 1}
		if even(d.t, 3) == 1 {
			hold.Until.Nth = 1 + even(d.t, d.Steps)
		}
		d.plan.Holds, i = append(d.plan.Holds, hold), i+1+even(d.t, 2)
	}
}

func (d *drawing) faults() {
	hows := map[models.FaultKind][]string{
		models.CutBefore: {models.Close, models.Reset},
		models.CutAfter:  {models.Close, models.Reset},
		models.CutIdle:   {models.Close, models.Reset},
		models.SQLError:  {models.SerializationFailure, models.DeadlockDetected, models.QueryCanceled},
		models.Network:   {models.Latency, models.Slicer, models.Bandwidth, models.Timeout, models.LimitData},
		models.Crash:     {""}, models.LostAck: {""}, models.Stall: {""},
	}
	kinds := slices.DeleteFunc(slices.Clone(d.Kinds), func(k models.FaultKind) bool { return hows[k] == nil })
	for n := even(d.t, 5); n > 0 && len(kinds) > 0; n-- {
		kind, actor := pick(d.t, kinds...), pick(d.t, d.actors()...)
		if id, attempt, _ := actor.Delivery(); even(d.t, 4) == 1 {
			actor = models.DeliveryActor(id, attempt+1) // a redelivery, if there is one
		}
		f := models.Fault{Kind: kind, At: d.step(actor), How: pick(d.t, hows[kind]...)}
		switch {
		case kind == models.LostAck:
			f.At = models.Point{Actor: actor, Step: models.AtAck}
		case kind == models.Crash && d.allows(models.LostAck) && even(d.t, 3) == 1:
			f.At = models.Point{Actor: actor, Step: pick(d.t, models.AtAck, models.AfterAck)}
		}
		d.plan.Faults = append(d.plan.Faults, f)
	}
}
