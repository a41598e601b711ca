package amqp

import (
	"bufio"
	"crypto/rand"
	"io"
	"net"

	"github.com/redeliver/redeliver/targets/internal/broker"
)

// protocol is the header that the broker gets whatever the client sent, so that
// no other protocol can pass the tap unread.
const protocol = "AMQP\x00\x00\x09\x01"

// A connection is the tap on one of the consumer's connections.
type connection struct {
	space            *namespace
	consumer, server net.Conn
	channels         map[uint16]*channel // under the namespace's lock
}

func newConnection(n *namespace, consumer, server net.Conn) *connection {
	return &connection{space: n, consumer: consumer, server: server, channels: map[uint16]*channel{}}
}

func (c *connection) relay() {
	if _, err := io.ReadFull(c.consumer, make([]byte, len(protocol))); err != nil {
		return
	}
	if _, err := io.WriteString(c.server, protocol); err != nil {
		return
	}
	pump := func(from, to net.Conn, see func(*command) (forward bool)) func() error {
		commands := commandReader{from: bufio.NewReader(from), partial: map[uint16]*command{}}
		return func() error {
			cmd, err := commands.read()
			if err != nil {
				return err
			}
			c.space.mu.Lock()
			forward := see(cmd)
			c.space.mu.Unlock()
			if forward {
				_, err = to.Write(cmd.bytes())
			}
			return err
		}
	}
	broker.Both(pump(c.consumer, c.server, c.up), pump(c.server, c.consumer, c.down))
	c.space.mu.Lock()
	defer c.space.mu.Unlock()
	for number := range c.channels {
		c.close(number, "the consumer's connection closed")
	}
}

func (c *connection) close(number uint16, why string) {
	if ch := c.channels[number]; ch != nil {
		ch.requeued(why)
		delete(c.channels, number)
		delete(c.space.channels, ch)
	}
}

// up sees a command before the broker does.
func (c *connection) up(cmd *command) (forward bool) {
	n, ch, f := c.space, c.channels[cmd.channel], fields(cmd.args)
	switch cmd.method {
	case connectionStartOK:
		properties, login := f.long(), []byte(n.server.uri.PlainAuth().Response())
		cmd.args = build(uint32(len(properties)), properties, "PLAIN", uint32(len(login)), login, "en_US") //nolint:gosec // within a frame
	case connectionOpen:
		cmd.args = build(n.vhost, "", uint8(0))
	case channelOpen:
		ch = &channel{connection: c, number: cmd.channel, sources: map[string]source{}, unacked: map[uint64]*unacked{}}
		c.channels[cmd.channel], n.channels[ch] = ch, true
	case channelClose:
		c.close(cmd.channel, "the consumer closed its channel")
	}
	if ch == nil {
		return true
	}
	switch cmd.method {
	case queueDeclare:
		const passive = 1
		if _, queue, flags := f.uint16(), f.short(), f.octet(); flags&passive != 0 {
			n.provide(queue)
		} else {
			n.declared[queue] = true
		}
	case basicQos:
		f.take(4)
		ch.prefetch = int(f.uint16())
	case basicConsume:
		const noAck = 2
		_, queue, tag, flags := f.uint16(), f.short(), f.short(), f.octet()
		if tag == "" { // the client learns it from the reply, as it would the broker's
			tag = "ctag-" + rand.Text()
			cmd.args = build(uint16(0), queue, tag, flags, []byte(f))
		}
		ch.reads(tag, queue, flags&noAck != 0)
	case basicGet:
		_, queue, noAck := f.uint16(), f.short(), f.octet()
		ch.reads(polled, queue, noAck != 0)
	case basicPublish:
		_, exchange, key := f.uint16(), f.short(), f.short()
		n.published(exchange, key, cmd.body)
	case basicAck, basicReject, basicNack:
		return ch.settle(cmd.method, f.uint64(), f.octet())
	case basicRecover:
		ch.requeued("basic.recover")
	}
	return true
}

// down sees a command before the consumer does.
func (c *connection) down(cmd *command) (forward bool) {
	ch, f := c.channels[cmd.channel], fields(cmd.args)
	if ch == nil {
		return true
	}
	switch cmd.method {
	case channelClose:
		f.uint16()
		c.close(cmd.channel, "the broker closed the channel: "+f.short())
	case queueDeclareOK:
		ch.lastQueue = f.short()
	case basicDeliver:
		consumer := f.short()
		return ch.hand(cmd, ch.sources[consumer], build(consumer), f)
	case basicGetOK:
		if !ch.hand(cmd, ch.sources[polled], nil, f) {
			*cmd = command{channel: cmd.channel, method: basicGetEmpty, args: build("")}
		}
	}
	return true
}
