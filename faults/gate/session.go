package gate

import (
	"bufio"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/redeliver/redeliver/models"
)

// The transaction statuses of ReadyForQuery.
const (
	idle    = 'I'
	inBlock = 'T'
	aborted = 'E'
)

// A session relays one client connection, a unit at a time, on one goroutine.
type session struct {
	login
	gate     *Gate
	client   net.Conn
	in       *bufio.Reader
	settings settings
	key      uint32

	// busy is held while a unit is served, and guards the fields down to the next gap.
	busy    sync.Mutex
	backend *backend
	out     []byte // the reply so far
	status  byte
	// unsynced is set between an extended-protocol message and its Sync, and
	// skipping when the server ignores all up to that Sync.
	unsynced, skipping bool
	// worked and dirty say whether the open transaction has run a step, and has written.
	worked, dirty bool
	// owesBegin is set when a BEGIN has been answered, and goes to the server with the next unit.
	owesBegin bool
	// failedCommit is set when a COMMIT was made to fail and the rollback is still owed.
	failedCommit bool
	locks        int
	// saidNo is set when the last row began with false, as a failed try-lock's does.
	saidNo    bool
	listening bool
	ended     bool

	unit     unit
	prepared map[string]*prepared
	portals  map[string]portal
	types    *pgtype.Map

	pid     atomic.Uint32
	holding atomic.Bool

	mu sync.Mutex
	// running is set while the backend owes an answer, and tainted once it has been signalled.
	running, tainted bool
	interruption     interruption
}

// An interruption is why a statement is stopped from outside its session.
type interruption int

const (
	cancelled interruption = iota + 1
	deadlocked
	killed
)

// discard is DISCARD ALL but for prepared statements, and for the plans of functions, which no client can tell.
const discard = "CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ALL; SELECT pg_advisory_unlock_all(); DISCARD TEMP; DISCARD SEQUENCES"

var errCut = errors.New("the connection was cut")

func (s *session) run() {
	for {
		u, err := s.await()
		s.busy.Lock()
		if err == nil && !s.ended {
			err = s.serveUnit(u)
		}
		if err != nil {
			s.release()
		}
		s.busy.Unlock()
		if err != nil {
			return
		}
	}
}

// await reads the next unit. A listening client is sent its notifications meanwhile.
func (s *session) await() (*unit, error) {
	s.busy.Lock()
	b, listening := s.backend, s.listening
	s.busy.Unlock()
	if !listening || b == nil {
		return s.readUnit()
	}
	var pump sync.WaitGroup
	pump.Go(func() {
		// Peek takes nothing, so the deadline below cannot split a message.
		for {
			header, err := b.in.Peek(5)
			if err != nil {
				return
			}
			n, err := b.in.Peek(min(frameSize(header), b.in.Size()))
			if err != nil || len(n) < frameSize(n) {
				return
			}
			_, _ = s.client.Write(n)
			_, _ = b.in.Discard(len(n))
		}
	})
	u, err := s.readUnit()
	_ = b.conn.SetReadDeadline(time.Unix(1, 0))
	pump.Wait()
	_ = b.conn.SetReadDeadline(time.Time{})
	return u, err
}

// release gives the backend up, and returns once it holds no locks.
func (s *session) release() {
	b := s.backend
	s.backend, s.ended = nil, true
	defer s.holding.Store(false)
	if b == nil {
		return
	}
	s.mu.Lock()
	clean := !s.running && !s.tainted && !s.listening
	s.running = false
	s.mu.Unlock()
	if clean {
		var messages []byte
		exchanges := 1
		if s.unsynced { // a bare Sync would commit
			messages, exchanges = encode(messages, &missingPortal, &pgproto3.Sync{}), exchanges+1
		}
		sql := discard + b.handOver()
		if s.status != idle && !s.owesBegin {
			sql = "ROLLBACK; " + sql
		}
		_ = b.conn.SetDeadline(time.Now().Add(serverPatience))
		failure, err := b.run(encode(messages, &pgproto3.Query{String: sql}), exchanges)
		clean = err == nil && failure == nil && b.conn.SetDeadline(time.Time{}) == nil
	}
	if !clean {
		if err := s.gate.admin.terminate(b.pid); err != nil {
			s.gate.fail(err)
		}
	}
	s.gate.backends.give(s.settings, b, clean)
}

// cut ends the connection. The locks go first: a client that retries at once must find them free.
func (s *session) cut(how string) error {
	s.release()
	link(s.client, s.out, how)
	return errCut
}

// interrupt stops the statement that is running, or else marks the one that is held.
func (s *session) interrupt(why interruption) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interruption = max(s.interruption, why)
	if !s.running {
		return
	}
	s.tainted = s.tainted || why != deadlocked // a signal that comes late would hit the next client
	signal := s.gate.admin.cancel
	if why == killed {
		signal = s.gate.admin.terminate
	}
	if err := signal(s.pid.Load()); err != nil {
		s.gate.fail(err)
	}
}

// abort is what the death of its process does to a connection.
func (s *session) abort() {
	noLinger(s.client)
	_ = s.client.Close()
	s.interrupt(killed)
}

func (s *session) PID() uint32  { return s.pid.Load() }
func (s *session) Deadlock()    { s.interrupt(deadlocked) }
func (s *session) Beside() bool { return len(s.door.holders(s)) > 0 }

func (s *session) CutBeside(how string) (cut bool) {
	for _, other := range s.door.holders(s) {
		// One that has just been answered may not have let go yet.
		for deadline := time.Now().Add(20 * time.Millisecond); time.Now().Before(deadline); time.Sleep(50 * time.Microsecond) {
			if other.busy.TryLock() {
				other.out, cut = nil, true
				_ = other.cut(how)
				other.busy.Unlock()
				break
			}
		}
	}
	return cut
}

// track follows the transaction and the locks through one finished unit.
func (s *session) track(u *unit, step *models.Step) {
	if u.runs && u.statement != nil {
		s.worked = s.worked || !u.setup && !u.begin
		s.listening = s.listening || u.listens
		switch {
		case u.unlocks && u.setup:
			s.locks = 0
		case u.unlocks && step.Code == "":
			s.locks = max(s.locks-1, 0)
		case u.locks && step.Code == "" && !s.saidNo:
			s.locks++
		}
	}
	if step.Open = s.status != idle || s.unsynced && s.worked; !step.Open {
		step.Committed = step.Committed || s.dirty && step.Code == ""
		s.worked, s.dirty = false, false
	}
	if s.status == idle && !s.unsynced {
		clear(s.portals)
	}
	s.holding.Store(s.worked || s.locks > 0)
}
