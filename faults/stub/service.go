// Package stub plays an outside HTTP service. Each request is a step that can be
// held or cut, and the calls that took effect are compared like a table's rows.
package stub

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/redeliver/redeliver/models"
)

// A Service is the memory of one effect, shared by a trial's instances. It is safe for concurrent use.
type Service struct {
	effect models.Effect

	mu   sync.Mutex
	next int64
	rows []models.Row
	// text is set once a body was not JSON.
	text bool
	// first is the number of the first call with each dedupe key.
	first map[string]int64
}

// New returns an empty service whose first call is number 1.
func New(effect models.Effect) *Service {
	return &Service{effect: effect, next: 1, first: map[string]int64{}}
}

// Reset forgets all calls and sets the number of the next.
func (s *Service) Reset(firstCall int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next, s.rows, s.text = firstCall, nil, false
	clear(s.first)
}

// Table returns the calls that took effect, in order. The body column is jsonb
// unless a body was something else, and NULL where there was none.
func (s *Service) Table() models.Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	body := models.Column{Name: "body", Type: "jsonb"}
	if s.text {
		body.Type = "text"
	}
	t := models.Table{
		Name:   "effect " + s.effect.Name,
		Effect: &s.effect,
		Columns: []models.Column{
			{Name: "call", Type: "int8", Key: true, Unique: true},
			{Name: "method", Type: "text"},
			{Name: "path", Type: "text"},
			body,
		},
	}
	for _, row := range s.rows {
		t.Rows = append(t.Rows, slices.Clone(row))
	}
	return t
}

// accept returns the number that the reply carries, and whether the call took effect.
func (s *Service) accept(c call) (number int64, took bool) {
	if c.reads() {
		return 0, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if number, seen := s.first[c.key]; seen {
		return number, false
	}
	number = s.next
	s.next++
	if c.key != "" {
		s.first[c.key] = number
	}
	body := c.body
	if body == "" {
		body = models.Null
	} else if !c.json {
		s.text = true
	}
	s.rows = append(s.rows, models.Row{strconv.FormatInt(number, 10), c.method, c.path, body})
	return number, true
}

func (s *Service) reply(number int64) string {
	if len(s.effect.Reply) == 0 {
		return "{}"
	}
	return strings.ReplaceAll(string(s.effect.Reply), "${CALL}", strconv.FormatInt(number, 10))
}
