package postgres

import "regexp"

// distress matches what a server logs when the fault is the machine's.
var distress = regexp.MustCompile(`(?m)(?:PANIC|FATAL): +(.*(?:No space left|Disk quota|out of memory|Input/output error|Too many open files).*)$`)

// Distress returns what a server of ours has logged about a full disk or the like, or "".
func (s *Server) Distress() string {
	if s.cluster.log == nil {
		return ""
	}
	if line := distress.FindStringSubmatch(s.cluster.log()); line != nil {
		return line[1]
	}
	return ""
}

func (p *postmaster) tail() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}
