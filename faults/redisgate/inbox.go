package redisgate

import (
	"bufio"
	"io"
	"sync"
)

// An inbox reads a client's commands ahead, as Redis does. A client that writes
// a long pipeline before it reads any reply would otherwise wait for ever.
type inbox struct {
	// gone is closed when the client has stopped sending.
	gone    chan struct{}
	arrived chan struct{}

	mu    sync.Mutex
	queue []command
	size  int
	err   error
}

func newInbox(client io.Reader) *inbox {
	in := &inbox{gone: make(chan struct{}), arrived: make(chan struct{}, 1)}
	go func() {
		defer close(in.gone)
		for r := bufio.NewReader(client); in.put(readCommand(r)); {
			select {
			case in.arrived <- struct{}{}:
			default:
			}
		}
	}()
	return in
}

func (in *inbox) put(c command, err error) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.size += len(c.raw); in.size > maxValue {
		err = errProtocol
	}
	if in.err = err; err == nil {
		in.queue = append(in.queue, c)
	}
	return err == nil
}

// next returns the commands that the client sent, and then why there are no more.
func (in *inbox) next(stop <-chan struct{}) (command, error) {
	for {
		in.mu.Lock()
		queue, err := in.queue, in.err
		if len(queue) > 0 {
			in.queue, in.size = queue[1:], in.size-len(queue[0].raw)
		}
		in.mu.Unlock()
		switch {
		case len(queue) > 0:
			return queue[0], nil
		case err != nil:
			return command{}, err
		}
		select {
		case <-in.arrived:
		case <-in.gone:
		case <-stop:
			return command{}, io.EOF
		}
	}
}
