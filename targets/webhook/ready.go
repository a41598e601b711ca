package webhook

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"
)

// patience is how long the ready path may answer with a redirect or a client
// error. Some servers do so while their routes load; after that it is a mistake.
const patience = 5 * time.Second

func (in *instance) awaitReady(ctx context.Context) error {
	conn, err := in.dial(ctx, "", "")
	if err != nil {
		return err
	}
	_ = conn.Close()
	path := in.target.Ready
	if path == "" {
		return nil
	}
	for began := time.Now(); ; {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, in.url(path), nil)
		if err != nil {
			return err
		}
		in.target.addHeaders(request, nil)
		r, err := in.send(request)
		if err == nil && r.ok() {
			return nil
		}
		if err == nil {
			err = fmt.Errorf("it answers %s", r.summary())
		}
		err = fmt.Errorf("the server did not get ready: GET %s must answer 2xx, and %w", path, err)
		if r.status >= 300 && r.status < 500 && time.Since(began) > patience || !in.pause(ctx, began) {
			return in.exitOr(err)
		}
	}
}

// dial waits until the server accepts a connection. Nothing has been sent by
// then, so trying again repeats no delivery.
func (in *instance) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	var dialer net.Dialer
	for began := time.Now(); ; {
		for _, ip := range loopbacks() {
			if conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(ip.String(), strconv.Itoa(in.port.number))); err == nil {
				return conn, nil
			}
		}
		if !in.pause(ctx, began) {
			return nil, in.exitOr(fmt.Errorf("nothing listens on port %d: the server must listen on the port that it is given in PORT, "+
				"which ${PORT} also puts into its command", in.port.number))
		}
	}
}

// pause waits a twentieth of the time spent so far, so that a quick server is
// seen quickly and a slow one is left the processor. It reports whether to go on.
func (in *instance) pause(ctx context.Context, began time.Time) bool {
	select {
	case <-time.After(min(max(time.Since(began)/20, 500*time.Microsecond), 20*time.Millisecond)):
		return true
	case <-ctx.Done():
	case <-in.Done():
	}
	return false
}

// exitOr prefers the server's exit to what it caused.
func (in *instance) exitOr(err error) error {
	if exit := in.Err(); exit != nil {
		return exit
	}
	return err
}
