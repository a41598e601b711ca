package gate

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/redeliver/redeliver/models"
)

const (
	// maxReply is how much of a reply is kept back for the scheduler's word.
	maxReply = 256 << 10
	// readySize is the length of a ReadyForQuery.
	readySize = 6
)

// exchange sends a unit's messages and reads the server's answer into s.out and
// step. If code is set, the unit was made to fail and its error is given that code.
func (s *session) exchange(u *unit, messages []byte, step *models.Step, code string) error {
	if u.last == 'Q' && u.statement != nil && u.fingerprint == "begin" && s.status == idle && !s.unsynced && code == "" {
		// It cannot fail or wait, so it need not cost a round trip.
		s.owesBegin, s.status = true, inBlock
		s.out, step.Result = encode(s.out, &pgproto3.CommandComplete{CommandTag: []byte("BEGIN")}, &pgproto3.ReadyForQuery{TxStatus: inBlock}), "BEGIN"
		s.track(u, step)
		return nil
	}
	if !s.setRunning(true) {
		return errCut
	}
	if err := s.makeWay(u); err != nil {
		return err
	}
	from, onlyPrepares := len(s.out), u.onlyPrepares() && !s.unsynced
	if !u.synced() && u.last != 'H' {
		messages = encode(messages, &pgproto3.Flush{})
	}
	if err := s.send(messages); err != nil {
		return err
	}
	s.unsynced = s.unsynced || u.replies > 0
	for owed := u.replies; u.synced() || owed > 0 && !s.skipping; {
		if len(s.out) > maxReply {
			onlyPrepares = false
			if err := s.flush(); err != nil {
				return err
			}
		}
		start := len(s.out)
		out, err := readMessage(s.backend.in, s.out)
		if err != nil {
			return err
		}
		s.out = out
		m := message(out[start:])
		if m.kind() == 'Z' {
			if err := s.ready(m); err != nil {
				return err
			}
			break
		}
		if slices.Contains([]byte("123TnCIs"), m.kind()) {
			owed--
		}
		if err := s.observe(u, m, step, code); err != nil {
			return err
		}
	}
	var kept []byte
	if onlyPrepares && step.Code == "" && s.out[from] == '1' {
		kept = s.out[from : len(s.out)-readySize]
	}
	s.backend.note(u, kept, onlyPrepares && s.out[from] == 'E')
	s.setRunning(false)
	s.track(u, step)
	return nil
}

// send writes to the server, after the BEGIN that it is owed. With no Sync of
// its own, that is answered in the same packet as the messages.
func (s *session) send(messages []byte) error {
	if !s.owesBegin {
		_, err := s.backend.conn.Write(messages)
		return err
	}
	s.owesBegin = false
	begin := encode(nil, &pgproto3.Parse{Query: "BEGIN"}, &pgproto3.Bind{}, &pgproto3.Execute{})
	return s.aside(append(begin, messages...), 'C')
}

// aside sends messages of the gate's own, and drops their answer, which ends
// in a message of that kind. What the server says unasked is the client's.
func (s *session) aside(messages []byte, last byte) error {
	_, err := s.backend.conn.Write(messages)
	for m := message(nil); err == nil; {
		if m, err = readMessage(s.backend.in, m[:0]); err != nil || m.kind() == last {
			break
		}
		if m.kind() != '1' && m.kind() != '2' {
			s.out = append(s.out, m...)
		}
		if m.kind() == 'E' {
			return errCut
		}
	}
	return err
}

// setRunning reports false if the session's instance has been killed.
func (s *session) setRunning(running bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = running && s.interruption != killed
	return s.interruption != killed
}

// ready takes a ReadyForQuery.
func (s *session) ready(m message) (err error) {
	s.status, s.unsynced, s.skipping = m[len(m)-1], false, false
	if s.failedCommit { // a COMMIT that fails leaves no transaction behind
		s.failedCommit, s.status, m[len(m)-1] = false, idle, idle
		_, err = s.backend.run(encode(nil, &pgproto3.Query{String: "ROLLBACK"}), 1)
	}
	return err
}

// observe takes any other message of the server's. m is the end of s.out.
func (s *session) observe(u *unit, m message, step *models.Step, code string) error {
	switch m.kind() {
	case 'D':
		s.saidNo = bytes.HasSuffix(m, []byte("\x00\x00\x00\x01f")) || bytes.HasSuffix(m, []byte("\x00\x00\x00\x01\x00"))
	case 't':
		u.describe(m)
	case 'C':
		tag, _ := cstring(m.body())
		s.completed(u, string(tag), step)
	case 'E':
		return s.failed(u, m, step, code)
	case 'G':
		return s.copyIn(u)
	}
	return nil
}

// completed takes a command tag. COMMIT can answer ROLLBACK, so the tag decides and not the text.
func (s *session) completed(u *unit, tag string, step *models.Step) {
	verb, _, _ := strings.Cut(tag, " ")
	step.Result = tag
	step.Rows, _ = strconv.Atoi(tag[strings.LastIndexByte(tag, ' ')+1:])
	wrote := false
	switch verb {
	case "BEGIN", "START":
		s.status = inBlock
	case "COMMIT":
		step.Committed = step.Committed || s.dirty
		s.status, s.dirty = idle, false
	case "ROLLBACK":
		if u.statement == nil || u.rollback || u.commit {
			s.status, s.dirty = idle, false
		}
	case "INSERT", "UPDATE", "DELETE", "MERGE":
		wrote = step.Rows > 0
	case "COPY":
		wrote = step.Rows > 0 && u.statement != nil && strings.Contains(u.fingerprint, " from stdin")
	case "SELECT":
		wrote = step.Rows > 0 && u.statement != nil && u.writes
	case "DO", "CALL", "TRUNCATE":
		wrote = true
	}
	step.Wrote, s.dirty = step.Wrote || wrote, s.dirty || wrote
}

func (s *session) failed(u *unit, m message, step *models.Step, code string) error {
	var e pgproto3.ErrorResponse
	if err := e.Decode(m.body()); err != nil {
		return err
	}
	if e.Code == models.QueryCanceled && s.interrupted(deadlocked) {
		code = models.DeadlockDetected
	}
	if code != "" {
		e = *failure("ERROR", code, map[string]string{
			models.SerializationFailure: "could not serialize access due to concurrent update",
			models.DeadlockDetected:     "deadlock detected",
			models.QueryCanceled:        "canceling statement due to statement timeout",
		}[code])
		s.out = encode(s.out[:len(s.out)-len(m)], &e)
	}
	// Out of disk or memory, an I/O error, a crashed server.
	if strings.HasPrefix(e.Code, "53") || strings.HasPrefix(e.Code, "58") || e.Code == "57P02" || e.Code == "XX001" {
		s.gate.fail(fmt.Errorf("Postgres failed: %s (SQLSTATE %s)", e.Message, e.Code)) //nolint:staticcheck // a proper name
	}
	step.Code, step.Error = e.Code, clip(e.Message, maxValue)
	if s.skipping = !u.synced(); s.status == inBlock {
		s.status = aborted
	}
	return nil
}

// copyIn relays the client's side of COPY FROM STDIN.
func (s *session) copyIn(u *unit) error {
	if err := s.flush(); err != nil {
		return err
	}
	for m := message(nil); ; {
		var err error
		if m, err = readMessage(s.in, m[:0]); err != nil {
			return err
		}
		done := m.kind() == 'c' || m.kind() == 'f'
		if done && u.last != 'Q' {
			// The server ignored the unit's Sync, and the client will send another.
			m, u.last = encode(m, &pgproto3.Flush{}), 'E'
		}
		if _, err := s.backend.conn.Write(m); err != nil || done {
			return err
		}
	}
}
