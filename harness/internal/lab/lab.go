// Package lab gets a consumer ready for trials and stands behind their results.
// It builds the database, learns from clean runs, keeps the references, and
// checks a suspected violation before anyone is told of it.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redeliver/redeliver/harness/internal/postgres"
	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties/shape"
	"github.com/redeliver/redeliver/targets"
)

// A Spec is a consumer as the user describes it.
type Spec struct {
	Target       targets.Target
	Schema, Rows string
	Migrate      func(ctx context.Context, databaseURL string) error
	Rules        models.Rules
	Events       []models.Event
	ModelQuery   string
	Expect       func([]models.Event) ([][]any, error)
	// Alone keeps Learn to one trial at a time.
	Alone bool
}

// A SetupError is a mistake in one field of the user's configuration.
type SetupError struct {
	Field string
	// Index is the entry at fault, in a field that is a list.
	Index int
	// Line is the line at fault in a field that is SQL, or 0.
	Line int
	Err  error
}

func (e *SetupError) Error() string { return e.Err.Error() }
func (e *SetupError) Unwrap() error { return e.Err }

// A Lab is safe for concurrent use once Learn has returned.
type Lab struct {
	*trial.Subject
	Events []models.Event
	// Clean is the history of the events' clean run, and Kinds tells which of them behave alike.
	Clean *models.History
	Kinds map[string]string
	// Trials and Acks count all that has run.
	Trials, Acks atomic.Int64

	spec     Spec
	server   *postgres.Server
	template *postgres.Database
	restarts restarts
	shapes   atomic.Pointer[shape.Shapes]
	// booted is set once what an instance makes as it starts is part of the template.
	booted bool
	// shiftable is set unless shifted sequences change the consumer's course.
	shiftable bool
	// unwatched lists the tables that were left out without being asked to.
	unwatched []string
	// window is how long background work needs to be watched, and watched how long its absence was.
	window  time.Duration
	watched atomic.Int64
	// timed is the clean run in which that work was timed, or nil.
	timed *models.History

	mu         sync.Mutex
	references map[string]*reference
	cached     int
	leads      map[string]*lead
}

// Open builds the database that every trial starts from.
func Open(ctx context.Context, server *postgres.Server, spec Spec) (*Lab, error) {
	traits, rules := targets.TraitsOf(spec.Target), spec.Rules
	rules.MaxAttempts, rules.Batch = cmp.Or(rules.MaxAttempts, 10), cmp.Or(rules.Batch, 1)
	rules.Timeout, rules.StartTimeout = cmp.Or(rules.Timeout, traits.Timeout, 5*time.Second), cmp.Or(rules.StartTimeout, time.Minute)
	rules.Watch, rules.SameResponse = cmp.Or(rules.Watch, 1200*time.Millisecond), rules.SameResponse || traits.SameResponse
	l := &Lab{
		Subject: &trial.Subject{Target: spec.Target, Traits: traits, Rules: rules, ModelQuery: spec.ModelQuery, Samples: len(spec.Events)},
		Events:  spec.Events, spec: spec, server: server, leads: map[string]*lead{},
	}
	if traits.Fresh {
		l.Habits.GoCold()
	}
	if traits.Background || rules.Settled != "" {
		l.Habits.FollowBackground()
	}
	if err := l.build(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Close drops the lab's database. Close its rigs first.
func (l *Lab) Close() error {
	if l.template == nil {
		return nil
	}
	return drop(l.template)
}

func drop(db *postgres.Database) error {
	ctx, done := context.WithTimeout(context.Background(), 30*time.Second)
	defer done()
	return db.Drop(ctx)
}

// MaxRigs is how many rigs the server has connections for.
func (l *Lab) MaxRigs() int { return max(1, l.server.MaxConnections()/16) }

// HasRoom reports whether it has them for one more, beside those of all runs that share it.
func (l *Lab) HasRoom() bool { return l.server.InUse() < l.MaxRigs() }

// Masked lists the generated values that are compared by shape.
func (l *Lab) Masked() []string {
	if shapes := l.shapes.Load(); shapes != nil && l.spec.Expect == nil {
		return shapes.Masked()
	}
	return nil
}

// Explain turns the error of a trial into the cause of an inconclusive verdict.
func (l *Lab) Explain(ctx context.Context, err error) string {
	if ctx.Err() != nil {
		return "the run was interrupted"
	}
	if _, ours := errors.AsType[*Doubt](err); ours {
		return err.Error()
	}
	ctx, done := context.WithTimeout(ctx, 3*time.Second)
	defer done()
	down := l.server.Ping(ctx) != nil
	if distress := l.server.Distress(); distress != "" {
		return "Postgres failed, which says nothing about the consumer: " + distress
	}
	if down {
		return fmt.Sprintf("Postgres stopped answering, which says nothing about the consumer (%v)", err)
	}
	return fmt.Sprintf("a trial could not be run to its end: %v", err)
}

// A Doubt is a reason why no verdict can be given.
type Doubt struct{ Cause string }

func (d *Doubt) Error() string { return d.Cause }

// Doubtf returns a Doubt.
func Doubtf(format string, args ...any) error { return &Doubt{fmt.Sprintf(format, args...)} }

// A Rig runs a lab's trials, one at a time, on a copy of its database.
type Rig struct {
	lab *Lab
	db  *postgres.Database
	rig *trial.Rig // nil until it is needed, and after a failure
	// previous is the last plan that ran on its warm instances.
	previous *models.Plan
	// restarts is the lab's count when it last looked.
	restarts int
}

// Rig returns a rig, which takes nothing until its first trial.
func (l *Lab) Rig() *Rig { return &Rig{lab: l} }

// Close frees all that the rig holds. It can be used again.
func (r *Rig) Close() (err error) {
	if r.rig != nil {
		err = r.rig.Close()
	}
	if r.db != nil {
		err = errors.Join(err, drop(r.db))
	}
	*r = Rig{lab: r.lab, restarts: r.restarts}
	return err
}

func (r *Rig) run(ctx context.Context, plan models.Plan, o trial.Options) (*models.History, error) {
	if shapes := r.lab.shapes.Load(); shapes != nil {
		o.Movable = shapes.Movable
	}
	h, err := r.use(ctx, plan, func(rig *trial.Rig) (*models.History, error) { return rig.Run(ctx, plan, o) })
	if h != nil && o.Lead != nil { // they were counted when they were sent
		r.lab.Acks.Add(-int64(o.Lead.History.Acks()))
	}
	return h, err
}

// use opens the rig if need be, has run try a plan on it, and counts the trial.
func (r *Rig) use(ctx context.Context, plan models.Plan, run func(*trial.Rig) (*models.History, error)) (h *models.History, err error) {
	l := r.lab
	defer r.admit(plan)()
	if r.rig == nil {
		if r.db, err = l.server.Create(ctx, l.template); err == nil {
			r.rig, err = trial.Open(ctx, l.Subject, r.db)
		}
	}
	if err == nil {
		h, err = run(r.rig)
	}
	if h == nil {
		_ = r.Close() // the first error is the one to tell
		return nil, err
	}
	r.previous = &plan
	l.Trials.Add(1)
	l.Acks.Add(int64(h.Acks()))
	return h, err
}
