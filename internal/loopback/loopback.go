// Package loopback opens ports that only this machine can reach, and waits for servers on them.
package loopback

import (
	"context"
	"fmt"
	"net"
	"time"
)

// Host is the address that everything listens on.
const Host = "127.0.0.1"

// Listen listens on a port of the system's choosing.
func Listen() (*net.TCPListener, error) {
	return net.ListenTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(Host)})
}

// FreePort returns a port for a child process to listen on. It was free a
// moment ago, so a start that fails is worth trying on another.
func FreePort() (int, error) {
	l, err := Listen()
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}

// Await returns once a server that was just started answers ready, or exited
// says why it never will. Its time limit covers crash recovery on a busy machine.
func Await(ctx context.Context, ready, exited func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for pause := time.Millisecond; ; pause = min(pause+time.Millisecond, 50*time.Millisecond) {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("the server did not become ready: %w", err)
		}
		if err := exited(ctx); err != nil {
			return err
		}
		time.Sleep(pause)
	}
}
