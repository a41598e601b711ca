package gate

import (
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/models"
)

// missingPortal fails on the server, so that its transaction really aborts.
var missingPortal = pgproto3.Execute{Portal: "redeliver: injected error"}

// serveUnit relays one unit, as a step if it is one.
func (s *session) serveUnit(u *unit) error {
	s.out = s.out[:0]
	if s.backend == nil {
		b, err := s.gate.backends.take(s.settings)
		if err != nil {
			s.noBackend(err)
			return err
		}
		s.backend = b
		s.pid.Store(b.pid)
	}
	if u.statement == nil && u.last == 'S' && s.unsynced && s.dirty && s.status == idle {
		// The Sync that ends a pipeline commits it.
		u.statement, u.runs, u.execute = s.gate.statements.lookUp([]byte("COMMIT /* implicit */")), true, len(u.bytes)-5
	}
	s.interrupted(cancelled) // one that came between statements has missed
	if s.recall(u) {
		return s.flush()
	}
	if !s.isStep(u) {
		if err := s.exchange(u, u.bytes, &models.Step{}, ""); err != nil {
			return s.hangUp(err)
		}
		return s.flush()
	}

	r := &faults.Request{Session: s, Prepare: !u.runs, Step: models.Step{
		Kind: models.SQL, Text: u.text, Args: u.args, Fingerprint: u.fingerprint, InTx: s.status != idle || s.worked,
	}}
	before := s.scheduler.Before(r)
	var err error
	switch {
	case before.Fault == models.CutBefore:
		s.release()
	case u.runs && before.Fault == models.SQLError:
		err = s.fail(u, &r.Step, before.How)
	case u.runs && s.interrupted(cancelled):
		err = s.fail(u, &r.Step, models.QueryCanceled)
	case u.runs && before.Inside && !r.Step.InTx && (u.last == 'S' || u.last == 'Q' && u.wrappable):
		err = s.runInside(u, r)
	default:
		err = s.exchange(u, u.bytes, &r.Step, "")
	}
	if err != nil {
		s.release()
		r.Step.Open = false
	}
	switch after := s.scheduler.After(r); {
	case before.Fault == models.CutBefore:
		return s.cut(before.How)
	case after.Fault == models.CutAfter:
		return s.cut(after.How)
	case err != nil:
		return s.hangUp(err)
	case after.Fault == models.Network && (after.How == models.Timeout || after.How == models.LimitData):
		return s.cut(after.How)
	case after.Fault == models.Network:
		link(s.client, s.out, after.How)
		return nil
	}
	return s.flush()
}

// isStep leaves out a driver's own chatter, and the end of a transaction that held nothing else.
func (s *session) isStep(u *unit) bool {
	if s.scheduler == nil || s.skipping || u.statement == nil || u.setup {
		return false
	}
	return s.worked || !u.commit && !u.rollback
}

func (s *session) flush() error {
	if len(s.out) == 0 {
		return nil
	}
	_, err := s.client.Write(s.out)
	s.out = s.out[:0]
	return err
}

// hangUp passes on the server's last words.
func (s *session) hangUp(err error) error {
	_ = s.flush()
	return err
}

// interrupted reports whether the session was interrupted for that reason, and forgets it.
func (s *session) interrupted(why interruption) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.interruption == why
	if was {
		s.interruption = 0
	}
	return was
}

// fail runs something that fails in place of the unit's statement, and gives the error code.
func (s *session) fail(u *unit, step *models.Step, code string) error {
	s.failedCommit = u.commit && s.status != idle
	before, rest := u.bytes[:u.execute], u.bytes[u.execute:]
	var instead pgproto3.Message = &missingPortal
	if u.last == 'Q' {
		instead = &pgproto3.Query{String: "redeliver: injected error"}
	}
	if rest[0] != 'S' {
		rest = rest[frameSize(rest):]
	}
	return s.exchange(u, slices.Concat(before, encode(nil, instead), rest), step, code)
}

// runInside runs an autocommit statement, asks the scheduler, and only then
// commits it. Others meanwhile see what they would if the statement were slow.
func (s *session) runInside(u *unit, r *faults.Request) error {
	first, simple := *u, u.last == 'Q'
	if simple {
		if _, err := s.backend.run(encode(nil, &pgproto3.Query{String: "BEGIN"}), 1); err != nil {
			return err
		}
	} else {
		first.last, first.bytes = 'E', slices.Clone(u.bytes[:len(u.bytes)-5])
	}
	if err := s.exchange(&first, first.bytes, &r.Step, ""); err != nil {
		return err
	}
	r.Halfway = true
	order := s.scheduler.After(r)
	if r.Halfway = false; order.Fault != "" {
		return errCut
	}
	if !simple {
		return s.exchange(&unit{last: 'S'}, encode(nil, &pgproto3.Sync{}), &r.Step, "")
	}
	// The client must see neither the transaction nor the tag of its COMMIT.
	reply, step := slices.Clone(s.out[:len(s.out)-readySize]), r.Step
	s.out = s.out[:0]
	if err := s.exchange(&unit{last: 'Q'}, encode(nil, &pgproto3.Query{String: "COMMIT"}), &r.Step, ""); err != nil {
		return err
	}
	if r.Step.Code == step.Code {
		s.out = encode(reply, &pgproto3.ReadyForQuery{TxStatus: idle})
	}
	r.Step.Result, r.Step.Rows = step.Result, step.Rows
	return nil
}
