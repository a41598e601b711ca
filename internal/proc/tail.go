package proc

import (
	"strings"
	"sync"
)

const tailSize = 4 << 10

// A Tail is a writer that keeps the end of a command's output, to explain a
// failure. The zero value is ready, and safe for concurrent use.
type Tail struct {
	mu   sync.Mutex
	last []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = append(t.last, p[max(0, len(p)-tailSize):]...)
	t.last = t.last[max(0, len(t.last)-tailSize):]
	return len(p), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.last))
}

// Take returns what is kept, and forgets it.
func (t *Tail) Take() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(t.last)
	t.last = nil
	return strings.TrimRight(text, "\r\n")
}
