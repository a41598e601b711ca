package stub

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"strconv"
	"time"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/faults/internal/port"
	"github.com/redeliver/redeliver/models"
)

// maxBody is the size past which a call is answered with 413.
const maxBody = 8 << 20

// A Gate is one instance's way in to a Service.
type Gate struct {
	service   *Service
	scheduler faults.Scheduler
	port      *port.Port
}

// Listen opens a gate on loopback that asks scheduler about every request.
func (s *Service) Listen(scheduler faults.Scheduler) (*Gate, error) {
	p, err := port.Listen()
	if err != nil {
		return nil, fmt.Errorf("open the stub for %s: %w", s.effect.Name, err)
	}
	g := &Gate{service: s, scheduler: scheduler, port: p}
	server := &http.Server{
		Handler:                      http.HandlerFunc(g.serve),
		DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout:            time.Minute,
		ErrorLog:                     log.New(io.Discard, "", 0),
	}
	// Clients retry a cut on a reused connection and not on a new one, which would make a trial depend on the last.
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(p) }() // until the port is closed
	return g, nil
}

// URL has no path and no trailing slash.
func (g *Gate) URL() string { return "http://" + g.port.Addr().String() }

// Close cuts all connections and refuses new ones, without waiting for the
// scheduler. A request that is still held never takes effect.
func (g *Gate) Close() error { return g.port.Close() }

func (g *Gate) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		body = nil
	case err != nil:
		panic(http.ErrAbortHandler) // half a request is no call
	}
	c := newCall(r, body, g.service.effect.DedupeHeader)
	request := &faults.Request{Step: c.step(g.service.effect.Name)}
	step := &request.Step

	order := g.scheduler.Before(request)
	status := http.StatusOK
	var reply string
	switch {
	case order.Fault == models.CutBefore || g.port.Closed():
		if order.How == models.Refuse {
			step.Result = strconv.Itoa(http.StatusServiceUnavailable)
		}
		g.scheduler.After(request)
		cut(w, order.How)
		return
	case tooLarge:
		step.Error = fmt.Sprintf("the body is over the stub's limit of %d MiB", maxBody>>20)
		status, reply = http.StatusRequestEntityTooLarge, fmt.Sprintf(`{"error":%q}`, step.Error)
	default:
		number, took := g.service.accept(c)
		reply, step.Wrote, step.Committed = g.service.reply(number), took, took
	}
	step.Result = strconv.Itoa(status)
	if order := g.scheduler.After(request); order.Fault == models.CutAfter {
		cut(w, order.How)
		return
	}
	answer(w, status, reply)
}

func answer(w http.ResponseWriter, status int, reply string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, reply) // the caller may have given up
}

func cut(w http.ResponseWriter, how string) {
	if how == models.Refuse {
		answer(w, http.StatusServiceUnavailable, `{"error":"service unavailable"}`)
	} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		port.Cut(conn, how)
	}
}
