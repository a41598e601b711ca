package nats

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/internal/broker"
)

// remembered is how many messages back a late or repeated ack is recognised.
const remembered = 1024

// A message is a delivery that has been published.
type message struct {
	*broker.Delivery
	stream   string
	sequence uint64

	// These are set once it has been handed to the consumer.
	consumer    string
	config      jetstream.ConsumerConfig
	real, shown string // reply subjects
	settled     bool
}

func (n *namespace) relay(consumer, server net.Conn) {
	pump := func(from, to net.Conn, see func(*op) (forward bool)) func() error {
		r := bufio.NewReaderSize(from, maxLine)
		return func() error {
			o, err := readOp(r)
			if err == nil && (o.line != nil || see(&o)) {
				_, err = to.Write(o.bytes())
			}
			return err
		}
	}
	broker.Both(pump(consumer, server, n.up), pump(server, consumer, n.down))
}

// down shows a message with the delivery count and the sequence that one shared
// stream would give it. It acks the server's copy at once, so that AckWait never
// brings it back.
func (n *namespace) down(o *op) (forward bool) {
	copy(o.header, bytes.Replace(o.header, []byte("\n"+hiddenID+":"), []byte("\n"+jetstream.MsgIDHeader+":"), 1))
	reply, ok := parseAckSubject(o.reply)
	if !ok {
		return true
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	i := slices.IndexFunc(n.published, func(m *message) bool { return m.sequence == reply.sequence() && m.stream == reply.stream() })
	if i < 0 {
		return true
	}
	m := n.published[i]
	_ = n.conn.Publish(o.reply, nil)
	if m.consumer == reply.consumer() {
		return false
	}
	config, err := n.config(reply.stream(), reply.consumer())
	if m.consumer != "" {
		err = fmt.Errorf("the JetStream consumers %s and %s both take %s: check one at a time", m.consumer, reply.consumer(), o.subject)
	}
	if err != nil {
		n.failure = err
		m.Answer(models.Answer{Outcome: models.Nack, Detail: err.Error()})
		return false
	}
	m.consumer, m.config, m.real, m.shown = reply.consumer(), config, o.reply, reply.with(m.Attempt, m.Seq)
	o.reply = m.shown
	if config.AckPolicy == jetstream.AckNonePolicy {
		broker.Ack(m.Delivery)
	}
	return true
}

func (n *namespace) config(stream, name string) (jetstream.ConsumerConfig, error) {
	key := stream + "." + name
	if config, ok := n.configs[key]; ok {
		return config, nil
	}
	// The jetstream package has no one call for both pull and push consumers.
	var info jetstream.ConsumerInfo
	reply, err := n.conn.RequestWithContext(n.ctx, "$JS.API.CONSUMER.INFO."+key, nil)
	if err == nil {
		err = json.Unmarshal(reply.Data, &info)
	}
	n.configs[key] = info.Config
	return info.Config, err
}

// up turns the consumer's acks into answers. The server still gets each of them,
// since a client may wait for its reply, but never as a request to redeliver.
func (n *namespace) up(o *op) (forward bool) {
	if strings.HasPrefix(o.subject, "$JS.API.CONSUMER.MSG.NEXT.") {
		n.subscribed()
	}
	if !strings.HasPrefix(o.subject, "$JS.ACK.") {
		return true
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	i := slices.IndexFunc(n.published, func(m *message) bool { return m.shown == o.subject })
	if i < 0 {
		return true
	}
	m := n.published[i]
	o.subject = m.real
	switch said := string(o.body); {
	case said == "", said == "+ACK", said == "+OK", strings.HasPrefix(said, "+NXT"):
		n.ack(n.published[:i], m)
	case strings.HasPrefix(said, "+TERM"):
		m.settled = true
		m.Answer(models.Answer{Outcome: models.Reject, Detail: said})
	case strings.HasPrefix(said, "-NAK"):
		o.body = nil
		m.nak()
	}
	return true
}

func (n *namespace) ack(earlier []*message, m *message) {
	m.settled = true
	acked := []*broker.Delivery{m.Delivery}
	// With one ack pending at most, a server would not have sent m past an unacked message.
	if m.config.AckPolicy == jetstream.AckAllPolicy && m.config.MaxAckPending != 1 {
		for _, e := range earlier {
			if e.consumer == m.consumer && e.Seq <= m.Seq && !e.settled {
				e.settled = true
				acked = append(acked, e.Delivery)
			}
		}
	}
	broker.Ack(acked...)
}

func (m *message) nak() {
	m.settled = true
	switch limit := m.config.MaxDeliver; {
	case limit == 1:
		m.Answer(models.Answer{Outcome: models.Reject, Detail: "-NAK, and MaxDeliver is 1"})
	case limit > 1 && m.Attempt >= limit:
		m.SetAside("-NAK at MaxDeliver")
	default:
		m.Answer(models.Answer{Outcome: models.Nack, Detail: "-NAK"})
	}
}
