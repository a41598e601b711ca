package broker

import (
	"context"
	"net"

	"github.com/redeliver/redeliver/internal/loopback"
)

// MaxFrame bounds what a tap reads in one piece.
const MaxFrame = 128 << 20

// A Dial connects to the broker.
type Dial func(ctx context.Context) (net.Conn, error)

// TCP dials address.
func TCP(address string) Dial {
	return func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) }
}

// Tap listens on loopback until ctx ends, and calls relay with each connection
// and a new one to the broker. Both are closed when relay returns or ctx ends.
func Tap(ctx context.Context, dial Dial, relay func(consumer, broker net.Conn)) (*net.TCPAddr, error) {
	listener, err := loopback.Listen()
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	serve := func(consumer net.Conn) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		context.AfterFunc(ctx, func() { _ = consumer.Close() })
		if broker, err := dial(ctx); err == nil {
			context.AfterFunc(ctx, func() { _ = broker.Close() })
			relay(consumer, broker)
		}
	}
	go func() {
		for {
			consumer, err := listener.Accept()
			if err != nil {
				return
			}
			go serve(consumer)
		}
	}()
	return listener.Addr().(*net.TCPAddr), nil
}

// Both repeats the step of each direction of a relay, until one of them fails.
func Both(up, down func() error) {
	failed := make(chan struct{}, 2)
	for _, step := range []func() error{up, down} {
		go func() {
			for step() == nil {
			}
			failed <- struct{}{}
		}()
	}
	<-failed
}
