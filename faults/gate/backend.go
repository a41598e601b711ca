package gate

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	// maxBackends bounds what the instances of one gate can take from the server.
	maxBackends = 100
	maxKept     = 8
	// readBuffer holds the largest notification whole.
	readBuffer = 16 << 10
)

// A backend is one connection to the server.
type backend struct {
	conn net.Conn
	in   *bufio.Reader
	pid  uint32
	// epoch is that of the pool when it was made.
	epoch int
	preparations
}

// backends is a pool. Forking a backend costs ten times a delivery, so one whose
// client was cut is cleaned and given to the next client with the same settings.
type backends struct {
	config *pgconn.Config
	// outage is locked while the server is down on purpose.
	outage sync.RWMutex

	mu        sync.Mutex
	kept      map[string][]*backend // by settings
	greetings map[string][]byte     // the server's ParameterStatus messages, by settings
	inUse     int
	epoch     int
}

// settings are a client's start-up parameters.
type settings map[string]string

func (s settings) key() string { return fmt.Sprint(map[string]string(s)) }

func newBackends(config *pgconn.Config) *backends {
	return &backends{config: config, kept: map[string][]*backend{}, greetings: map[string][]byte{}}
}

// greeting returns what the server tells a client with these settings. Known
// ones need no backend, so a pool's unused connections cost the server nothing.
func (p *backends) greeting(s settings) ([]byte, error) {
	p.mu.Lock()
	greeting, known := p.greetings[s.key()]
	p.mu.Unlock()
	if known {
		return greeting, nil
	}
	b, err := p.take(s)
	if err != nil {
		return nil, err
	}
	p.give(s, b, true)
	return p.greeting(s)
}

func (p *backends) take(s settings) (*backend, error) {
	p.outage.RLock()
	defer p.outage.RUnlock()
	key := s.key()
	p.mu.Lock()
	if p.inUse >= maxBackends {
		p.mu.Unlock()
		return nil, fmt.Errorf("the consumer uses more than %d connections at once; give it a smaller pool", maxBackends)
	}
	p.inUse++
	if kept := p.kept[key]; len(kept) > 0 {
		defer p.mu.Unlock()
		p.kept[key] = kept[:len(kept)-1]
		return kept[len(kept)-1], nil
	}
	p.mu.Unlock()

	b, greeting, err := p.dial(s)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.inUse--
		return nil, err
	}
	p.greetings[key], b.epoch = greeting, p.epoch
	return b, nil
}

func (p *backends) dial(s settings) (*backend, []byte, error) {
	ctx, done := context.WithTimeout(context.Background(), serverPatience)
	defer done()
	config := p.config.Copy()
	maps.Copy(config.RuntimeParams, s)
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	if err := conn.SyncConn(ctx); err != nil {
		return nil, nil, errors.Join(err, conn.Close(ctx))
	}
	raw, err := conn.Hijack()
	if err != nil {
		return nil, nil, errors.Join(err, conn.Close(ctx))
	}
	var greeting []byte
	for name, value := range raw.ParameterStatuses {
		greeting = encode(greeting, &pgproto3.ParameterStatus{Name: name, Value: value})
	}
	return &backend{conn: raw.Conn, in: bufio.NewReaderSize(raw.Conn, readBuffer), pid: raw.PID, preparations: newPreparations()}, greeting, nil
}

// give takes a backend back, and keeps it if it is as good as new.
func (p *backends) give(s settings, b *backend, clean bool) {
	key := s.key()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inUse--
	if clean && b.epoch == p.epoch && len(p.kept[key]) < maxKept && len(p.kept) <= maxKept {
		p.kept[key] = append(p.kept[key], b)
		return
	}
	b.close()
}

func (p *backends) drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, kept := range p.kept {
		for _, b := range kept {
			b.close()
		}
	}
	clear(p.kept)
	p.epoch++
}

func (b *backend) close() {
	_ = b.conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = b.conn.Write(encode(nil, &pgproto3.Terminate{}))
	_ = b.conn.Close()
}

// run sends messages and reads, for the gate alone, up to that many ReadyForQuery. It
// returns the error that the last exchange ended in, as a message, or nil.
func (b *backend) run(messages []byte, exchanges int) (failure []byte, err error) {
	if _, err := b.conn.Write(messages); err != nil {
		return nil, err
	}
	var m message
	for exchanges > 0 {
		if m, err = readMessage(b.in, m[:0]); err != nil {
			return nil, err
		}
		switch {
		case m.kind() == 'Z':
			exchanges--
		case m.kind() == 'E' && exchanges == 1:
			failure, m = m, nil
		}
	}
	return failure, nil
}
