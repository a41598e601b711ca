package redisgate

import (
	"bufio"
	"crypto/rand"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// An upstream is a session's connection to Redis. It hands replies to the
// session, and passes what nobody asked for straight to the client.
type upstream struct {
	conn    net.Conn
	replies chan value
	// ended is closed when Redis has hung up, and closed when the session has.
	ended, closed chan struct{}

	// streaming is set while RESP2 messages cannot be told from replies. A PING
	// with token then marks where the replies to a command end.
	streaming atomic.Bool
	token     string
}

func dial(addr string, client io.Writer) (*upstream, error) {
	conn, err := net.DialTimeout("tcp", addr, 10*time.Second)
	if err != nil {
		return nil, err
	}
	u := &upstream{conn: conn, replies: make(chan value), ended: make(chan struct{}), closed: make(chan struct{}), token: rand.Text()}
	go u.read(client)
	return u, nil
}

func (u *upstream) read(client io.Writer) {
	defer close(u.ended)
	for r := bufio.NewReader(u.conn); ; {
		v, err := readValue(r)
		if err != nil {
			return
		}
		streaming := u.streaming.Load()
		// PING answers with an array for as long as a RESP2 connection is subscribed.
		subscribed := len(v.items) == 2 && v.items[1].text == u.token
		switch {
		case streaming && (subscribed || v.text == u.token):
			u.streaming.Store(subscribed)
		case streaming || v.kind == '>':
			_, _ = client.Write(v.raw) // the inbox notices a client that is gone
			continue
		}
		select {
		case u.replies <- v:
		case <-u.closed:
			return
		}
	}
}

// exchange sends commands in one write and returns their replies, unless stop comes first.
func (u *upstream) exchange(stop <-chan struct{}, commands ...[]byte) ([]value, error) {
	if _, err := u.conn.Write(slices.Concat(commands...)); err != nil {
		return nil, err
	}
	replies := make([]value, len(commands))
	for i := range replies {
		select {
		case replies[i] = <-u.replies:
		case <-u.ended:
			return nil, io.ErrUnexpectedEOF
		case <-stop:
			return nil, io.EOF
		}
	}
	return replies, nil
}

// stream sends a command and returns once all its replies have gone to the client.
func (u *upstream) stream(stop <-chan struct{}, raw []byte) error {
	u.streaming.Store(true)
	_, err := u.exchange(stop, slices.Concat(raw, encode("PING", u.token)))
	return err
}

// run returns the last command's reply, and whether the commands changed any
// data. Redis's own count of changes is right for scripts and modules too.
func (u *upstream) run(commands ...[]byte) (reply value, wrote bool, err error) {
	count := [][]byte{encode("INFO", "persistence")}
	replies, err := u.exchange(nil, slices.Concat(count, commands, count)...)
	if err != nil {
		return value{}, false, err
	}
	last := len(replies) - 1
	return replies[last-1], changes(replies[0]) != changes(replies[last]), nil
}

func changes(info value) string {
	_, rest, _ := strings.Cut(info.text, "rdb_changes_since_last_save:")
	count, _, _ := strings.Cut(rest, "\r")
	return count
}

func (u *upstream) close() {
	close(u.closed)
	_ = u.conn.Close()
}
