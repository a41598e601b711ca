// Package redisgate stands between an instance and Redis, and makes each data
// command a step that can be held or cut. It speaks RESP2 and RESP3.
package redisgate

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/faults/internal/port"
)

// A Gate is one instance's way in to a Redis server.
type Gate struct {
	server, password string
	scheduler        faults.Scheduler
	port             *port.Port
}

// Listen opens a gate on loopback to the server at addr. The password goes into
// the gate's URL, and clients log in with it themselves.
func Listen(addr, password string, s faults.Scheduler) (*Gate, error) {
	p, err := port.Listen()
	if err != nil {
		return nil, fmt.Errorf("open the Redis gate: %w", err)
	}
	g := &Gate{server: addr, password: password, scheduler: s, port: p}
	go g.accept()
	return g, nil
}

// URL is what the instance gets as REDIS_URL.
func (g *Gate) URL() string {
	return (&url.URL{Scheme: "redis", User: url.UserPassword("", g.password), Host: g.port.Addr().String()}).String()
}

// Close cuts all connections and refuses new ones, without waiting for the
// scheduler. A command that is still held never runs.
func (g *Gate) Close() error { return g.port.Close() }

func (g *Gate) accept() {
	for {
		client, err := g.port.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(10 * time.Millisecond) // out of file descriptors, for now
		default:
			go g.serve(client)
		}
	}
}
