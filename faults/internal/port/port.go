// Package port is a loopback listener whose connections can be cut, one or all.
package port

import (
	"net"
	"sync"

	"github.com/redeliver/redeliver/internal/loopback"
	"github.com/redeliver/redeliver/models"
)

// A Port is a net.Listener whose Close also closes what it accepted.
type Port struct {
	listener *net.TCPListener

	mu   sync.Mutex
	open map[*conn]bool // nil once closed
}

// Listen opens a port of the system's choosing.
func Listen() (*Port, error) {
	l, err := loopback.Listen()
	if err != nil {
		return nil, err
	}
	return &Port{listener: l, open: map[*conn]bool{}}, nil
}

// Addr is where the port listens.
func (p *Port) Addr() net.Addr { return p.listener.Addr() }

// Accept waits for the next connection.
func (p *Port) Accept() (net.Conn, error) {
	tcp, err := p.listener.AcceptTCP()
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		_ = tcp.Close()
		return nil, net.ErrClosed
	}
	c := &conn{tcp, p}
	p.open[c] = true
	return c, nil
}

// Close refuses new connections and closes the open ones.
func (p *Port) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		return nil
	}
	for c := range p.open {
		_ = c.TCPConn.Close()
	}
	p.open = nil
	return p.listener.Close()
}

// Closed reports whether Close has been called.
func (p *Port) Closed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.open == nil
}

// Cut ends a connection that a Port accepted: with RST if how is models.Reset, else with FIN.
func Cut(c net.Conn, how string) {
	if how == models.Reset {
		_ = c.(*conn).SetLinger(0)
	}
	_ = c.Close()
}

type conn struct {
	*net.TCPConn
	port *Port
}

func (c *conn) Close() error {
	c.port.mu.Lock()
	delete(c.port.open, c)
	c.port.mu.Unlock()
	return c.TCPConn.Close()
}
