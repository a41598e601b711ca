package stdio

import (
	"bytes"
	"fmt"
	"io"
	"sync"
)

// maxLine is the longest answer. Of a longer line only the log keeps anything.
const maxLine = 4 << 20

// lines splits a consumer's output, offers each line to take and logs the rest. It never blocks.
type lines struct {
	take func(line []byte) bool
	log  io.Writer

	mu       sync.Mutex
	partial  []byte
	overlong bool
}

func (l *lines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for piece := range bytes.Lines(p) {
		l.partial = append(l.partial, piece...)
		l.overlong = l.overlong || len(l.partial) > maxLine
		ended := piece[len(piece)-1] == '\n'
		if ended || l.overlong {
			l.pass()
		}
		if ended && l.overlong {
			l.overlong = false
			_, _ = fmt.Fprintf(l.log, "redeliver: the line above is over %d MiB, too long for an answer\n", maxLine>>20)
		}
	}
	return len(p), nil
}

// flush passes on a last line that has no end.
func (l *lines) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pass()
}

func (l *lines) pass() {
	if len(l.partial) > 0 && (l.overlong || !l.take(l.partial)) {
		_, _ = l.log.Write(l.partial)
	}
	l.partial = l.partial[:0]
}
