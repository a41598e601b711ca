package amqp

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/redeliver/redeliver/targets/internal/broker"
)

const (
	frameMethod, frameHeader, frameBody = 1, 2, 3
	frameEnd                            = 0xCE
	frameHead                           = 1 + 2 + 4
	maxShort                            = 255
)

// The methods that the tap looks at, as class<<16 | method.
const (
	connectionStartOK = 10<<16 | 11
	connectionOpen    = 10<<16 | 40
	channelOpen       = 20<<16 | 10
	channelClose      = 20<<16 | 40
	queueDeclare      = 50<<16 | 10
	queueDeclareOK    = 50<<16 | 11
	basicQos          = 60<<16 | 10
	basicConsume      = 60<<16 | 20
	basicPublish      = 60<<16 | 40
	basicReturn       = 60<<16 | 50
	basicDeliver      = 60<<16 | 60
	basicGet          = 60<<16 | 70
	basicGetOK        = 60<<16 | 71
	basicGetEmpty     = 60<<16 | 72
	basicAck          = 60<<16 | 80
	basicReject       = 60<<16 | 90
	basicRecover      = 60<<16 | 110
	basicNack         = 60<<16 | 120
)

var errMalformed = errors.New("malformed AMQP frame")

// A command is a method with all its content, or else a heartbeat, whose method is 0.
type command struct {
	channel uint16
	method  uint32
	args    []byte
	// frames are those after the method's own, as they came. header and body are what they hold.
	frames, header, body []byte
}

func (c *command) bytes() []byte {
	if c.method == 0 {
		return c.frames
	}
	head := build(uint8(frameMethod), c.channel, uint32(4+len(c.args)), c.method) //nolint:gosec // near MaxFrame at most
	return append(append(append(head, c.args...), frameEnd), c.frames...)
}

// A commandReader joins frames into commands. Those of different channels may interleave.
type commandReader struct {
	from    io.Reader
	partial map[uint16]*command
}

func (r commandReader) read() (*command, error) {
	for {
		var head [frameHead]byte
		if _, err := io.ReadFull(r.from, head[:]); err != nil {
			return nil, err
		}
		kind, number, size := head[0], binary.BigEndian.Uint16(head[1:]), binary.BigEndian.Uint32(head[3:])
		if size > broker.MaxFrame {
			return nil, errMalformed
		}
		frame := append(head[:], make([]byte, size+1)...)
		if _, err := io.ReadFull(r.from, frame[frameHead:]); err != nil {
			return nil, err
		}
		payload, c := frame[frameHead:][:size], r.partial[number]
		switch {
		case kind == frameMethod && size >= 4:
			c = &command{channel: number, method: binary.BigEndian.Uint32(payload), args: payload[4:]}
			if c.method != basicPublish && c.method != basicReturn && c.method != basicDeliver && c.method != basicGetOK {
				return c, nil
			}
			r.partial[number] = c
			continue
		case kind == frameHeader && c != nil && size >= 12:
			c.header = payload
		case kind == frameBody && c != nil && c.header != nil && len(c.body) < broker.MaxFrame:
			c.body = append(c.body, payload...)
		case kind > frameBody:
			return &command{frames: frame}, nil
		default:
			return nil, errMalformed
		}
		c.frames = append(c.frames, frame...)
		if uint64(len(c.body)) >= binary.BigEndian.Uint64(c.header[4:]) {
			delete(r.partial, number)
			return c, nil
		}
	}
}

// build writes fields: a string as a short one, bytes as they are, and numbers.
func build(values ...any) []byte {
	var out []byte
	for _, value := range values {
		if s, ok := value.(string); ok {
			value = append([]byte{byte(len(s))}, s...) //nolint:gosec // at most maxShort
		}
		out, _ = binary.Append(out, binary.BigEndian, value)
	}
	return out
}

// fields reads a method's arguments in turn. Past their end it yields zeros, and
// the broker is left to refuse the method.
type fields []byte

func (f *fields) take(n int) []byte {
	if n < 0 || n > len(*f) {
		*f = nil
		return make([]byte, 8)
	}
	taken := (*f)[:n]
	*f = (*f)[n:]
	return taken
}

func (f *fields) octet() uint8   { return f.take(1)[0] }
func (f *fields) uint16() uint16 { return binary.BigEndian.Uint16(f.take(2)) }
func (f *fields) uint64() uint64 { return binary.BigEndian.Uint64(f.take(8)) }
func (f *fields) short() string  { return string(f.take(int(f.octet()))) }
func (f *fields) long() []byte   { return f.take(int(binary.BigEndian.Uint32(f.take(4)))) }
