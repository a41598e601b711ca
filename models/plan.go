package models

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Plan is everything that one trial does. Left alone, a trial makes the
// deliveries one after another; holds make them overlap and faults disturb them.
type Plan struct {
	// Events are in the order in which they were produced.
	Events []Event `json:"events"`
	// Deliveries is the queue at the start. Whatever gets no final answer joins its back.
	Deliveries []Delivery `json:"deliveries"`
	Holds      []Hold     `json:"holds,omitempty"`
	Faults     []Fault    `json:"faults,omitempty"`
	// Victim loses a deadlock that it is part of. Otherwise the actor that closed the cycle does.
	Victim Actor `json:"victim,omitempty"`
	// Split redelivers the messages of a failed batch one by one.
	Split bool `json:"split,omitempty"`
	// Free, if not 0, keeps that many deliveries in flight with no scheduling, so
	// that statements really overlap. Such a plan does not replay exactly.
	Free int `json:"free,omitempty"`
	// Turns lists event ids. Each in turn runs up to its next commit. The references
	// of a consumer that is not atomic use it.
	Turns []string `json:"turns,omitempty"`
}

// A Delivery is one entry of the queue. Exactly one field is set.
type Delivery struct {
	// Events are event ids; more than one make a batch.
	Events []string `json:"events,omitempty"`
	// Chore names a chore to run.
	Chore string `json:"chore,omitempty"`
	// Delay is time that passes.
	Delay time.Duration `json:"delay_ns,omitempty"`
}

// A Hold parks a step so that other actors overtake it. It is lifted when the
// actor of Until gets there, ends or has to wait, or when nothing else can run.
type Hold struct {
	At    Point `json:"at"`
	Until Point `json:"until"`
	// Inside lets an autocommit statement run and holds its implicit commit.
	Inside bool `json:"inside,omitempty"`
	// Together sends the deliveries that overtake it to its own instance, whose memory they then share.
	Together bool `json:"together,omitempty"`
}

// A Point addresses a step by what it says and not by when it came, since
// drivers vary their round trips from run to run.
type Point struct {
	Actor Actor `json:"actor"`
	// Step is a fingerprint, AtAck or AfterAck. Empty, it matches any step.
	Step string `json:"step,omitempty"`
	// Nth counts the actor's matching steps from 1. With neither Step nor Nth the
	// point is the actor's end.
	Nth int `json:"nth,omitempty"`
}

// The points on either side of a delivery's answer. They take no Nth.
const (
	AtAck    = "(ack)"
	AfterAck = "(after ack)"
)

// An Actor is anything whose steps are scheduled.
type Actor string

// DeliveryActor names the nth delivery of an event. A batch is named after its first event.
func DeliveryActor(event string, attempt int) Actor {
	return Actor(event + "#" + strconv.Itoa(attempt))
}

// WorkerActor names the background work of an instance. Instances count from 1.
func WorkerActor(instance int) Actor { return Actor("worker " + strconv.Itoa(instance)) }

// ChoreActor names the nth run of a chore.
func ChoreActor(name string, run int) Actor {
	return Actor("chore " + name + " (" + strconv.Itoa(run) + ")")
}

// Delivery undoes DeliveryActor; ok is false for a worker or a chore.
func (a Actor) Delivery() (event string, attempt int, ok bool) {
	i := strings.LastIndexByte(string(a), '#')
	attempt, err := strconv.Atoi(string(a[i+1:]))
	if i < 0 || err != nil {
		return "", 0, false
	}
	return string(a[:i]), attempt, true
}

// Worker undoes WorkerActor; ok is false for a delivery or a chore.
func (a Actor) Worker() (instance int, ok bool) {
	number, found := strings.CutPrefix(string(a), "worker ")
	instance, err := strconv.Atoi(number)
	return instance, found && err == nil
}

// Clean returns the plan that delivers each event once, in order.
func Clean(events []Event) Plan {
	p := Plan{Events: events}
	for _, e := range events {
		p.Deliveries = append(p.Deliveries, Deliver(e.ID))
	}
	return p
}

// Deliver returns the delivery of the given events.
func Deliver(ids ...string) Delivery { return Delivery{Events: ids} }

// Clone returns a plan whose lists can be changed without changing p's.
func (p Plan) Clone() Plan {
	p.Events, p.Holds, p.Faults = slices.Clone(p.Events), slices.Clone(p.Holds), slices.Clone(p.Faults)
	p.Deliveries = slices.Clone(p.Deliveries)
	return p
}

// Kinds lists the kinds of disturbance in the plan, in the order of FaultKinds.
func (p Plan) Kinds() []FaultKind {
	has := map[FaultKind]bool{Race: p.Free > 0 || len(p.Holds) > 0}
	place := make(map[string]int, len(p.Events))
	for i, e := range p.Events {
		place[e.ID] = i
	}
	sent, newest := make([]bool, len(p.Events)+1), 0
	for _, d := range p.Deliveries {
		has[Delay] = has[Delay] || d.Delay > 0
		for _, id := range d.Events {
			i := place[id]
			has[Duplicate] = has[Duplicate] || sent[i]
			has[Reorder] = has[Reorder] || !sent[i] && i < newest
			sent[i], newest = true, max(newest, i)
		}
	}
	for _, f := range p.Faults {
		has[f.Kind] = true
	}
	return slices.DeleteFunc(FaultKinds(), func(k FaultKind) bool { return !has[k] })
}
