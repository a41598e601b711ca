package redisgate

import (
	"errors"
	"net"
	"strings"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/faults/internal/port"
	"github.com/redeliver/redeliver/models"
)

// A session serves one connection, a command at a time.
type session struct {
	gate   *Gate
	client net.Conn
	inbox  *inbox
	redis  *upstream

	// multi holds an open transaction, MULTI first, and size its bytes. Redis
	// sees none of it before EXEC, so that the whole is one step.
	multi []command
	size  int
}

func (g *Gate) serve(client net.Conn) {
	defer client.Close()
	redis, err := dial(g.server, client)
	if err != nil {
		return
	}
	defer redis.close()
	s := &session{gate: g, client: client, inbox: newInbox(client), redis: redis}
	for err == nil && !g.port.Closed() {
		var c command
		if c, err = s.inbox.next(redis.ended); err == nil {
			err = s.handle(c)
		}
	}
	if errors.Is(err, errProtocol) {
		_ = s.say("-ERR Protocol error: " + err.Error())
	}
}

func (s *session) handle(c command) error {
	class := c.class()
	switch {
	case class == unsupported:
		return s.say("-ERR " + c.name + " cannot be used in this way through redeliver's gate")
	case s.multi != nil && c.name != "QUIT" && c.name != "RESET":
		return s.inMulti(c)
	case class == subscription || s.redis.streaming.Load():
		return s.redis.stream(s.inbox.gone, c.raw)
	case class == blocking:
		return s.pass(s.inbox.gone, c.raw) // a client that is gone must not pop anything
	case class == unasked:
		s.multi = nil
		return s.pass(nil, c.raw)
	case c.name == "MULTI":
		s.multi, s.size = []command{c}, 0
		return s.say("+OK")
	case strings.HasPrefix(c.name, "EVALSHA") && len(c.args) > 0:
		// A miss happens once in a server's life, so as a step it would not replay.
		known, err := s.redis.exchange(nil, encode("SCRIPT", "EXISTS", c.args[0]))
		if err != nil {
			return err
		}
		if len(known[0].items) == 1 && known[0].items[0].empty() {
			return s.say("-NOSCRIPT No matching script. Please use EVAL.")
		}
	}
	return s.step(c.step(), c.raw)
}

func (s *session) inMulti(c command) error {
	switch c.name {
	case "MULTI", "WATCH":
		return s.say("-ERR " + c.name + " inside MULTI is not allowed")
	case "DISCARD":
		s.multi = nil
		return s.pass(nil, encode("UNWATCH"))
	case "EXEC":
		step := s.multi[0].step()
		raws := [][]byte{s.multi[0].raw}
		for _, queued := range s.multi[1:] {
			step.Args = append(step.Args, shown(strings.Join(append([]string{queued.name}, queued.args...), " ")))
			raws = append(raws, queued.raw)
		}
		s.multi = nil
		return s.step(step, append(raws, c.raw)...)
	}
	if s.size += len(c.raw); s.size > maxValue {
		return errProtocol
	}
	s.multi = append(s.multi, c)
	return s.say("+QUEUED")
}

// step runs commands as the scheduler orders, and gives the client the last reply.
func (s *session) step(step models.Step, commands ...[]byte) error {
	request := &faults.Request{Step: step}
	if order := s.gate.scheduler.Before(request); order.Fault == models.CutBefore || s.gate.port.Closed() {
		s.gate.scheduler.After(request)
		return s.cut(order.How)
	}
	reply, wrote, err := s.redis.run(commands...)
	done := &request.Step
	done.Wrote, done.Committed = wrote, wrote
	switch {
	case err != nil:
		done.Error = "lost the connection to Redis: " + err.Error()
	case reply.failed():
		done.Error = reply.String()
	default:
		done.Result = reply.String()
	}
	if !reply.empty() {
		done.Rows = 1
	}
	if order := s.gate.scheduler.After(request); order.Fault == models.CutAfter || err != nil {
		return s.cut(order.How)
	}
	_, err = s.client.Write(reply.raw)
	return err
}

func (s *session) pass(stop <-chan struct{}, raw []byte) error {
	replies, err := s.redis.exchange(stop, raw)
	if err == nil {
		_, err = s.client.Write(replies[0].raw)
	}
	return err
}

func (s *session) say(line string) error {
	_, err := s.client.Write([]byte(line + "\r\n"))
	return err
}

func (s *session) cut(how string) error {
	port.Cut(s.client, how)
	return net.ErrClosed
}
