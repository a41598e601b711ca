package gate

import (
	"bytes"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
)

// maxPreparations bounds the statements that a kept backend carries.
const maxPreparations = 256

// preparations lets a backend's prepared statements outlive the client that was
// cut. Its successor prepares the same ones, which then costs the server neither
// a round trip nor new plans.
type preparations struct {
	// own are the present client's, by name, and left those of earlier clients.
	own, left map[string]preparation
	// mixed is set when the backend may have others, or these may have changed their meaning.
	mixed bool
}

// A preparation is a unit that only prepares, with the server's answer up to its ReadyForQuery.
type preparation struct{ request, reply []byte }

func newPreparations() preparations {
	return preparations{own: map[string]preparation{}, left: map[string]preparation{}}
}

// onlyPrepares reports whether the unit is Parse, Describe and Sync, of a named statement.
func (u *unit) onlyPrepares() bool {
	return len(u.parsed) == 1 && len(u.described) == 1 && u.replies == 2 && u.last == 'S'
}

// recall answers a unit that asks for what an earlier client has left.
func (s *session) recall(u *unit) bool {
	p := &s.backend.preparations
	if !u.onlyPrepares() || p.mixed || s.unsynced || s.status == aborted || !bytes.Equal(p.left[u.parsed[0]].request, u.bytes) {
		return false
	}
	name := u.parsed[0]
	p.own[name] = p.left[name]
	delete(p.left, name)
	s.out = encode(append(s.out, p.own[name].reply...), &pgproto3.ReadyForQuery{TxStatus: s.status})
	for rest := p.own[name].reply; len(rest) > 0; rest = rest[frameSize(rest):] {
		u.describe(rest[:frameSize(rest)])
	}
	return true
}

// makeWay closes the statements that were left under names which the unit is about to use.
func (s *session) makeWay(u *unit) error {
	b := s.backend
	for _, name := range u.parsed {
		if _, taken := b.left[name]; taken && !s.skipping {
			delete(b.left, name)
			if err := s.aside(encode(nil, &pgproto3.Close{ObjectType: 'S', Name: name}, &pgproto3.Flush{}), '3'); err != nil {
				return err
			}
		}
	}
	return nil
}

// note follows what a unit does to the statements. reply is nil unless it only
// prepared, and succeeded. refused is set if its Parse failed.
func (p *preparations) note(u *unit, reply []byte, refused bool) {
	for _, name := range u.closed {
		delete(p.own, name)
		delete(p.left, name)
	}
	if reply != nil {
		p.own[u.parsed[0]] = preparation{slices.Clone(u.bytes), slices.Clone(reply)}
	}
	p.mixed = p.mixed || len(u.parsed) > 0 && reply == nil && !refused || u.statement != nil && u.redefines
}

// handOver readies the statements for the next client, and returns the SQL that this takes.
func (p *preparations) handOver() string {
	if p.mixed || len(p.own)+len(p.left) > maxPreparations {
		*p = newPreparations()
		return "; DEALLOCATE ALL"
	}
	maps.Copy(p.left, p.own)
	clear(p.own)
	return ""
}
