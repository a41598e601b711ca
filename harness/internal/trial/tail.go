package trial

import (
	"strings"
	"sync"
)

const tailSize = 4 << 10

// A tail keeps the end of an instance's output, however much there is.
type tail struct {
	mu     sync.Mutex
	kept   []byte
	unread int
}

func (t *tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, b[max(0, len(b)-tailSize):]...)
	if len(t.kept) > 2*tailSize {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-tailSize:]...)
	}
	t.unread = min(t.unread+len(b), tailSize)
	return len(b), nil
}

// news returns what has been written since it was last called.
func (t *tail) news() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(t.kept[len(t.kept)-t.unread:])
	t.unread = 0
	return strings.TrimRight(text, "\r\n")
}
