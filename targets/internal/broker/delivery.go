package broker

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/redeliver/redeliver/models"
)

// Patience is the attempt at which a message that the consumer keeps setting
// aside for later counts as rejected. It exceeds what faults can account for.
const Patience = 6

// Timeout is the default for Rules.Timeout where saying nothing is a usual way to say no.
const Timeout = 2 * time.Second

// exitWait is how long a consumer is given to exit.
const exitWait = 200 * time.Millisecond

// A Delivery is a message on its way to an answer. Only the first answer counts.
type Delivery struct {
	models.Message
	answer  chan models.Answer
	outcome atomic.Pointer[models.Outcome]
}

// Answer ends the delivery.
func (d *Delivery) Answer(a models.Answer) {
	if d.outcome.CompareAndSwap(nil, &a.Outcome) {
		d.answer <- a
	}
}

func (d *Delivery) abandon() { d.Answer(models.Answer{Outcome: models.Silence}) }

// Abandoned reports whether the harness has stopped waiting for an answer.
func (d *Delivery) Abandoned() bool {
	outcome := d.outcome.Load()
	return outcome != nil && *outcome == models.Silence
}

// SetAside answers for a message that the consumer left to a later retry.
func (d *Delivery) SetAside(detail string) {
	outcome := models.Nack
	if d.Attempt >= Patience {
		outcome = models.Reject
	}
	d.Answer(models.Answer{Outcome: outcome, Detail: detail})
}

// HungUp nacks a message whose consumer went away without an answer. It waits a
// moment first, so that an exit is seen as one.
func (d *Delivery) HungUp(detail string) {
	time.AfterFunc(exitWait, func() { d.Answer(models.Answer{Outcome: models.Nack, Detail: detail}) })
}

// Ack answers all the deliveries that one ack acknowledges. Those that the harness
// has stopped waiting for are named in the answers to the others.
func Ack(deliveries ...*Delivery) {
	var covers []string
	for _, d := range deliveries {
		if d.Abandoned() && !slices.Contains(covers, d.ID) {
			covers = append(covers, d.ID)
		}
	}
	for _, d := range deliveries {
		others := slices.DeleteFunc(slices.Clone(covers), func(id string) bool { return id == d.ID })
		d.Answer(models.Answer{Outcome: models.Ack, Covers: others})
	}
}
