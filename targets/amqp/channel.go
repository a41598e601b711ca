package amqp

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/internal/broker"
)

// polled is the consumer tag under which basic.get is kept.
const polled = ""

// A channel follows the messages that one channel holds. Its methods need the namespace's lock.
type channel struct {
	*connection
	number    uint16
	prefetch  int
	lastQueue string
	sources   map[string]source // by consumer tag
	unacked   map[uint64]*unacked
}

type source struct {
	queue   string
	autoAck bool
}

// An unacked is a message that the consumer holds. message is nil for one that
// we did not publish, and for one that has been released.
type unacked struct {
	*message
	// released says that the broker has had its ack already.
	released bool
}

func (ch *channel) reads(tag, queue string, autoAck bool) {
	queue = cmp.Or(queue, ch.lastQueue)
	ch.sources[tag] = source{queue, autoAck}
	ch.space.reads(queue)
}

func (ch *channel) send(method uint32, tag uint64, flags uint8) {
	_, _ = ch.server.Write((&command{channel: ch.number, method: method, args: build(tag, flags)}).bytes()) // the relay ends on its own
}

// hand passes a message on as the delivery that it stands for. A copy that the
// broker brings back by itself is dropped. f holds the arguments after lead.
func (ch *channel) hand(cmd *command, from source, lead []byte, f fields) (forward bool) {
	n := ch.space
	tag, _, _, _ := f.uint64(), f.octet(), f.short(), f.short()
	i := slices.IndexFunc(n.waiting, func(m *message) bool {
		return m.queue == from.queue && bytes.Equal(m.Body, cmd.body) && bytes.Contains(cmd.header, build(m.ID))
	})
	var m *message
	if i >= 0 {
		m = n.waiting[i]
		n.waiting = slices.Delete(n.waiting, i, i+1)
		cmd.args = build(lead, tag, m.Attempt > 1, m.exchange, m.key, []byte(f))
	}
	forward = m != nil && !m.Abandoned() || !n.sent[sent{from.queue, sha256.Sum256(cmd.body)}]
	switch {
	case from.autoAck && m != nil:
		broker.Ack(m.Delivery)
	case from.autoAck:
	case forward:
		ch.unacked[tag] = &unacked{message: m}
	default:
		ch.send(basicAck, tag, 0)
	}
	return forward
}

// settle turns an ack, a nack or a reject into answers. For a message of ours
// the broker always gets an ack, so that it neither requeues nor dead-letters it.
func (ch *channel) settle(method uint32, last uint64, flags uint8) (forward bool) {
	multiple, requeue := flags&1 != 0, flags&2 != 0
	if method == basicReject {
		multiple, requeue = false, flags&1 != 0
	} else {
		flags &^= 1
	}
	all := multiple && last == 0
	if ch.unacked[last] == nil && !all {
		return true // the broker closes the channel for an unknown tag
	}
	var acked []*broker.Delivery
	for _, tag := range slices.Sorted(maps.Keys(ch.unacked)) {
		if covered := all || tag == last || multiple && tag < last; !covered {
			continue
		}
		u := ch.unacked[tag]
		delete(ch.unacked, tag)
		if u.message == nil {
			if !u.released {
				ch.send(method, tag, flags)
			}
			continue
		}
		ch.send(basicAck, tag, 0)
		switch {
		case u.retried:
			u.SetAside("published again for a retry")
		case method == basicAck:
			acked = append(acked, u.Delivery)
		case requeue:
			u.Answer(models.Answer{Outcome: models.Nack, Detail: "nacked with requeue"})
		case ch.space.topology().deadLetters(u.queue):
			u.SetAside("nacked into a dead-letter exchange")
		default:
			u.Answer(models.Answer{Outcome: models.Reject, Detail: "nacked without requeue, on a queue with no dead-letter exchange"})
		}
	}
	broker.Ack(acked...)
	return false
}

// requeued answers for the messages that the broker has taken back.
func (ch *channel) requeued(why string) {
	for _, u := range ch.unacked {
		if u.message != nil {
			u.HungUp(why)
		}
	}
	clear(ch.unacked)
}

// makeRoom releases the messages that were never answered, as the broker's
// consumer timeout would in the end, if they fill the prefetch window or if
// their event is being sent again.
func (ch *channel) makeRoom(event string) {
	held := 0
	for _, u := range ch.unacked {
		if !u.released {
			held++
		}
	}
	full := ch.prefetch > 0 && held >= ch.prefetch
	for tag, u := range ch.unacked {
		if u.message != nil && u.Abandoned() && (full || u.ID == event) {
			ch.send(basicAck, tag, 0)
			*u = unacked{released: true}
		}
	}
}

// published notes a message from the consumer that is a retry of one that it holds.
func (n *namespace) published(exchange, key string, body []byte) {
	for ch := range n.channels {
		for _, u := range ch.unacked {
			if u.message != nil && bytes.Equal(u.Body, body) {
				n.known = nil // delay queues are often declared on first use
				u.retried = u.retried || n.topology().retries(exchange, key, u.queue, n.read)
			}
		}
	}
}
