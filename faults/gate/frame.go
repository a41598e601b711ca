package gate

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
)

// maxUnit is Postgres's own limit on a message.
const maxUnit = 1 << 30

var errFraming = errors.New("not the Postgres protocol")

// A message is one whole frame: its type, its length and its body.
type message []byte

func (m message) kind() byte   { return m[0] }
func (m message) body() []byte { return m[5:] }

func frameSize(header []byte) int { return int(binary.BigEndian.Uint32(header[1:])) + 1 }

// readMessage appends the next frame to buf. Memory grows with the bytes that
// have come, not with the length that was claimed.
func readMessage(in *bufio.Reader, buf []byte) ([]byte, error) {
	header, err := in.Peek(5)
	if err != nil {
		return buf, err
	}
	left := frameSize(header)
	if left < 5 || left > maxUnit-len(buf) {
		return buf, errFraming
	}
	for left > 0 {
		n := min(left, 1<<20)
		buf = slices.Grow(buf, n)[:len(buf)+n]
		if _, err := io.ReadFull(in, buf[len(buf)-n:]); err != nil {
			return buf, err
		}
		left -= n
	}
	return buf, nil
}

// encode appends messages of the gate's own making, which cannot be too long.
func encode(buf []byte, messages ...pgproto3.Message) []byte {
	for _, m := range messages {
		buf, _ = m.Encode(buf)
	}
	return buf
}

func cstring(b []byte) (text, rest []byte) {
	text, rest, _ = bytes.Cut(b, []byte{0})
	return text, rest
}

// A unit is a client's messages up to one that runs a statement or asks for an
// answer. A pipeline is split after each Execute, so each statement is a step.
type unit struct {
	bytes []byte
	// portal is what the unit runs, or with runs unset, prepares. It may be empty.
	portal
	runs bool
	// execute is where the Execute or Query starts in bytes.
	execute int
	// last is the type of the last message.
	last byte
	// replies counts the answers that its extended-protocol messages are owed.
	replies int
	// described holds the statements whose parameter types the reply will list.
	described []*prepared
	// parsed and closed name the statements that it makes and ends, but for the unnamed one.
	parsed, closed []string
}

// A prepared statement is remembered so that a Bind says what it runs.
type prepared struct {
	*statement
	types []uint32
}

// A portal is a statement with its values.
type portal struct {
	*statement
	args []string
}

// synced reports whether the server will end its answer with ReadyForQuery.
func (u *unit) synced() bool { return u.last == 'S' || u.last == 'Q' || u.last == 'F' }

// describe takes a message of the unit's reply, and keeps the parameter types if it lists any.
func (u *unit) describe(m message) {
	if types := (pgproto3.ParameterDescription{}); m.kind() == 't' && len(u.described) > 0 && types.Decode(m.body()) == nil {
		u.described[0].types, u.described = types.ParameterOIDs, u.described[1:]
	}
}

// readUnit reads the next unit, reusing the last one's memory.
func (s *session) readUnit() (*unit, error) {
	u := &s.unit
	*u = unit{bytes: u.bytes[:0]}
	for {
		start := len(u.bytes)
		var err error
		if u.bytes, err = readMessage(s.in, u.bytes); err != nil {
			return nil, err
		}
		m := message(u.bytes[start:])
		if err := s.note(u, m); err != nil {
			return nil, err
		}
		if u.last = m.kind(); u.last == 'E' || u.last == 'Q' {
			u.runs, u.execute = true, start
		}
		if u.synced() || u.last == 'H' {
			return u, nil
		}
		if u.runs {
			// More must follow an Execute, or the client would get no answer.
			next, err := s.in.Peek(1)
			if err != nil || !slices.Contains([]byte("SHC"), next[0]) {
				return u, err
			}
		}
	}
}

// note records what a client's message means for its unit and its session.
func (s *session) note(u *unit, m message) error {
	name, rest := cstring(m.body())
	switch m.kind() {
	case 'Q':
		u.portal = portal{statement: s.gate.statements.lookUp(name)}
		return nil
	case 'P':
		var parse pgproto3.Parse
		if err := parse.Decode(m.body()); err != nil {
			return err
		}
		sql, _ := cstring(rest)
		u.statement = s.gate.statements.lookUp(sql)
		s.prepared[parse.Name] = &prepared{u.statement, parse.ParameterOIDs}
		if parse.Name != "" {
			u.parsed = append(u.parsed, parse.Name)
		}
	case 'B':
		var bind pgproto3.Bind
		if err := bind.Decode(m.body()); err != nil {
			return err
		}
		u.portal = portal{}
		if p := s.prepared[bind.PreparedStatement]; p != nil {
			u.portal = portal{p.statement, s.arguments(&bind, p.types)}
		}
		s.portals[bind.DestinationPortal] = u.portal
	case 'E':
		u.portal = s.portals[string(name)]
	case 'D':
		if name, ok := bytes.CutPrefix(name, []byte("S")); ok {
			u.described = append(u.described, cmp.Or(s.prepared[string(name)], &prepared{}))
		}
	case 'C':
		if name, ok := bytes.CutPrefix(name, []byte("S")); ok {
			delete(s.prepared, string(name))
			u.closed = append(u.closed, string(name))
		}
	case 'X':
		return io.EOF
	case 'S', 'H', 'F', 'd', 'c', 'f':
		return nil
	default:
		return errFraming
	}
	u.replies++
	return nil
}
