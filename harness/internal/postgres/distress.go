package postgres

import (
	"regexp"
	"sync/atomic"
)

// distressed matches what a server logs when the fault is the machine's.
var distressed = regexp.MustCompile(`(?m)(?:PANIC|FATAL): +(.*(?:No space left|Disk quota|out of memory|Input/output error|Too many open files).*)$`)

// A distress reads a server's log and keeps the first such line. A tail would
// lose it, since a recovering server logs every connection that it refuses.
type distress struct{ first atomic.Value }

func (d *distress) Write(log []byte) (int, error) {
	if line := distressed.FindSubmatch(log); line != nil {
		d.first.CompareAndSwap(nil, string(line[1]))
	}
	return len(log), nil
}

// Distress returns what a server of ours has logged about a full disk or the like, or "".
func (s *Server) Distress() string {
	line, _ := s.cluster.distress.first.Load().(string)
	return line
}
