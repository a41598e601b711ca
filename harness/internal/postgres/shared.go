package postgres

import (
	"context"
	"sync"
	"time"
)

// linger is how long a shared server waits for its next user. If the process
// ends sooner, the watchdog of package proc stops the server.
const linger = 30 * time.Second

// shared is process-wide because tests have nothing else in common to hang a server on.
var shared = lender{turn: make(chan struct{}, 1), loans: map[string]*loan{}}

// A lender keeps one started server for each way.
type lender struct {
	turn  chan struct{} // a lock that a context can give up on
	loans map[string]*loan
}

type loan struct {
	cluster *cluster
	users   int
	idle    *time.Timer
}

// borrow returns a cluster whose stop gives it back.
func (l *lender) borrow(ctx context.Context, way string) (*cluster, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	n := l.loans[way]
	if n == nil || n.cluster.exited(ctx) != nil {
		c, err := start(ctx, way, false)
		if err != nil {
			return nil, err
		}
		n = &loan{cluster: c}
		n.idle = time.AfterFunc(linger, func() { l.retire(way, n) })
		l.loans[way] = n
	}
	n.users++
	c := *n.cluster
	c.private = false
	c.stop = sync.OnceValue(func() error {
		l.turn <- struct{}{}
		defer func() { <-l.turn }()
		n.users--
		n.idle.Reset(linger)
		return nil
	})
	return &c, nil
}

func (l *lender) retire(way string, n *loan) {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	if n.users > 0 {
		return
	}
	if l.loans[way] == n {
		delete(l.loans, way)
	}
	_ = n.cluster.stop() // nobody is left to tell, and the watchdog tries again
}
