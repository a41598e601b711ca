package lab

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/internal/sqltext"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties"
	"github.com/redeliver/redeliver/properties/shape"
)

// errBoot asks for the consumer's own set-up to be made part of the template.
var errBoot = errors.New("the consumer keeps making tables, which cannot be reset between trials")

// Learn runs the events cleanly until it knows the consumer's habits and its
// generated values. It fails with a Doubt if no pass could be earned.
func (r *Rig) Learn(ctx context.Context) (err error) {
	l := r.lab
	for range 8 {
		switch err = r.learn(ctx); {
		case errors.Is(err, trial.ErrBackground):
			l.FollowBackground()
		case errors.Is(err, errBoot):
			if err := errors.Join(r.Close(), l.boot(ctx)); err != nil && !errors.Is(err, trial.ErrBackground) {
				return setupError(err)
			}
		default:
			return setupError(err)
		}
	}
	return Doubtf("clean runs did not settle into a pattern: %v", err)
}

// FollowBackground prepares to Learn again after a trial has ended in trial.ErrBackground.
func (l *Lab) FollowBackground() {
	// A poller has to be seen three times over.
	l.window = max(l.window, min(l.Habits.Lag()*7/2, 3*l.Rules.Timeout))
	l.Habits.FollowBackground()
}

// setupError marks the errors that, this early, are mistakes in the configuration.
func setupError(err error) error {
	if e, ok := errors.AsType[*trial.StartError](err); ok {
		return &SetupError{Field: "Target", Err: e}
	}
	if e, ok := errors.AsType[*trial.QueryError](err); ok && !pgconn.SafeToRetry(e.Err) {
		return &SetupError{Field: e.Field, Index: e.Index, Err: e}
	}
	return err
}

func (r *Rig) learn(ctx context.Context) error {
	l, clean := r.lab, models.Clean(r.lab.Events)
	l.references, l.unwatched = map[string]*reference{}, nil
	shapes := shape.New(l.Sequences(), l.Rules.Ignore)
	l.shapes.Store(shapes)
	restless, err := r.learnBackground(ctx)
	if err != nil {
		return err
	}

	var changed [][]string // by each delivery
	o := trial.Options{Fresh: true, First: true, Patience: l.patience() / 4, Same: func(before, after models.State) bool {
		changed = append(changed, shape.Differing(shapes.Views(before, after)))
		return len(changed[len(changed)-1]) == 0
	}}
	first, err := r.run(ctx, clean, o)
	if err != nil {
		return err
	}
	if made, err := r.rig.Tracker().NewTables(ctx); err != nil {
		return err
	} else if len(made) > 0 || !l.booted && l.Habits.Seeds() && !l.Habits.Background() {
		return errBoot
	}
	if err := l.checkIgnore(); err != nil {
		return err
	}
	if err := refused(first); err != nil {
		return err
	}
	l.Clean, l.Kinds = first, kinds(first, changed)
	l.leaveOut(first, restless)

	l.shiftable = true
	if err := r.learnShapes(ctx, first); err != nil {
		return r.unlessBackground(ctx, err)
	}
	if err := l.earned(first); err != nil {
		return r.unlessBackground(ctx, err)
	}
	l.references[referenceKey(clean)] = &reference{first, time.Now()}
	if err := r.learnWarm(ctx, first); err != nil {
		return err
	}
	return r.checkChores(ctx)
}

// patience is how long a careful trial watches for more background work.
func (l *Lab) patience() time.Duration {
	if !l.Habits.Background() {
		return 0
	}
	return max(l.Rules.Watch, l.window)
}

// learnBackground watches an idle instance and then times a busy one. It
// returns the tables that the consumer writes with no event to handle.
func (r *Rig) learnBackground(ctx context.Context) (restless []models.Table, err error) {
	l := r.lab
	if !l.booted && !l.Habits.Background() {
		return nil, nil
	}
	if l.Traits.Queue { // a queue's upkeep is slow
		l.window = max(l.window, l.Rules.Timeout)
	}
	idle, err := r.run(ctx, models.Plan{}, trial.Options{Fresh: true, Idle: max(l.patience(), 50*time.Millisecond)})
	if err != nil || !l.Habits.Background() {
		if err == nil {
			restless = idle.State.Tables
		}
		return restless, err
	}
	if !l.Habits.Polls() { // it may begin to poll with its first event
		if _, err := r.run(ctx, models.Clean(l.Events[:1]), trial.Options{First: true, Idle: l.patience()}); err != nil {
			return nil, err
		}
	}
	for range 3 {
		lag := l.Habits.Lag()
		h, err := r.run(ctx, models.Clean(l.Events), trial.Options{Fresh: true, First: true, Probe: true, Patience: l.patience()})
		if err != nil {
			return nil, err
		}
		if !properties.Completed(h) || l.Habits.Lag() < 2*lag+l.patience()/16 {
			break
		}
	}
	// So long a pause may be the period of a heartbeat that the idle watch was too short to see.
	if l.Habits.Lag() > l.patience()/2 && l.window < l.Rules.Timeout && l.Rules.Settled == "" {
		return nil, trial.ErrBackground
	}
	return idle.State.Tables, nil
}

// leaveOut stops comparing the tables that no reference could agree on: those
// that a chore prunes, and those that only starts and heartbeats write.
func (l *Lab) leaveOut(clean *models.History, restless []models.Table) {
	for _, table := range l.Catalog.Tables {
		writes := func(s models.Step) bool { return s.Wrote && sqltext.Mentions(s.Fingerprint, table.Name) }
		prunes := func(c models.Chore) bool { return sqltext.Prunes(sqltext.Fingerprint(c.SQL), table.Name) }
		why := ""
		if slices.ContainsFunc(l.Rules.Chores, prunes) {
			why = "a chore prunes it"
		}
		if slices.ContainsFunc(restless, func(t models.Table) bool { return t.Name == table.Name }) {
			if l.Habits.Background() {
				l.Habits.GoCold() // a reset would pull its rows from under a running instance
			}
			if !slices.ContainsFunc(clean.Steps, writes) {
				why = "the consumer writes it with no event to handle"
			}
		}
		if shapes := l.shapes.Load(); why != "" && !shapes.Ignores(table.Name, "") {
			l.shapes.Store(shapes.Ignoring(table.Name))
			l.unwatched = append(l.unwatched, fmt.Sprintf("the table %s: %s", table.Name, why))
		}
	}
}

// learnShapes runs a clean history's plan again, later, slower and with other
// serial ids, and masks what comes out differently.
func (r *Rig) learnShapes(ctx context.Context, first *models.History) error {
	l := r.lab
	for shift, ticked, probe := l.shiftable, false, true; ; {
		second, err := r.run(ctx, first.Plan, trial.Options{Fresh: true, Probe: probe, Shift: shift, Patience: l.patience() / 4})
		if err != nil {
			return err
		}
		shapes := l.shapes.Load()
		learnt, ok := shapes.Learn(first.State, second.State)
		// A number that differs because it was written more often is not random.
		ok = ok && !slices.ContainsFunc(first.State.Tables, func(t models.Table) bool {
			return learnt.Opaque(t.Name) > shapes.Opaque(t.Name) &&
				!sameCourse(first, second, func(s models.Step) bool { return s.Wrote && sqltext.Mentions(s.Fingerprint, t.Name) })
		})
		switch {
		case shift && len(l.Sequences()) > 0 && (!ok || !sameCourse(first, second, func(models.Step) bool { return !l.Habits.Background() })):
			l.shapes.Store(shapes.LearnSerials(first.State, second.State, l.Catalog.Tables))
			l.shiftable, shift = false, false
		case !ok && probe: // being slowed down may have cost it a lease
			probe = false
		case !ok:
			_, how := properties.Diffs(shapes, first.State, second.State)
			return Doubtf("two clean runs on new instances ended differently (%s), so there is no reference to compare with. "+
				"Does the consumer keep state outside its instance and its database? If the difference does not matter, ignore that table", how)
		case !ticked && learnt.MayTick(first.State, l.mentions):
			l.shapes.Store(learnt)
			time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
			ticked = true
		default:
			l.shapes.Store(learnt)
			return nil
		}
	}
}

// sameCourse reports whether the steps that count found and changed as many rows in one run as in the other.
func sameCourse(a, b *models.History, counts func(models.Step) bool) bool {
	course := func(h *models.History) map[string]int {
		rows := map[string]int{}
		for _, s := range h.Steps {
			if s.Rows > 0 && s.Gated() && counts(s) {
				rows[s.Fingerprint] += s.Rows
			}
		}
		return rows
	}
	return maps.Equal(course(a), course(b))
}

func (l *Lab) mentions(token string) bool {
	return slices.ContainsFunc(l.Events, func(e models.Event) bool { return bytes.Contains(e.Body, []byte(token)) })
}

// learnWarm finds out whether an instance can serve a second trial.
func (r *Rig) learnWarm(ctx context.Context, first *models.History) error {
	l := r.lab
	if l.Habits.Cold() {
		return nil
	}
	warm, err := r.run(ctx, first.Plan, trial.Options{})
	if err != nil {
		return err
	}
	answers := func(h *models.History) (all []models.Outcome) {
		for _, a := range h.Attempts {
			all = append(all, a.Answer.Outcome)
		}
		return all
	}
	if !l.shapes.Load().Same(first.State, warm.State) || !slices.Equal(answers(first), answers(warm)) {
		if !l.booted && l.Traits.NoHandshake { // the reset may have taken rows that its start put there
			return errBoot
		}
		l.Habits.GoCold()
		return nil
	}
	// With no handshake, what an instance does as it starts looks like its first delivery's work.
	usual, starting := trial.Keys(warm.Steps), []string(nil)
	for _, key := range trial.Keys(first.Steps) {
		if !l.Traits.NoHandshake || slices.Contains(usual, key) {
			break
		}
		starting = append(starting, key)
	}
	if l.Habits.Starting(starting); !l.booted && len(starting) > 0 &&
		slices.ContainsFunc(first.Steps, func(s models.Step) bool {
			return s.Wrote && strings.Contains(strings.Join(starting, "\n"), s.Fingerprint)
		}) {
		return errBoot
	}
	return nil
}

// kinds gives events that behave alike the same kind: their statements, whether
// those found rows, the tables that changed, and the type that they name.
func kinds(clean *models.History, changed [][]string) map[string]string {
	traces, tables, current, delivery := map[string]string{}, map[string]string{}, "", -1
	for _, s := range clean.Steps {
		switch s.Kind {
		case models.Sent:
			if current, delivery = s.Args[0], delivery+1; delivery < len(changed) {
				tables[current] += fmt.Sprint(changed[delivery])
			}
		case models.Answered:
			traces[current] += s.Text
		default:
			traces[current] += fmt.Sprint(s.Fingerprint, min(s.Rows, 1), s.Code, "\n")
		}
	}
	// In a long list only the first deliveries are watched. The others are like those with their trace.
	byEvent, latest := map[string]string{}, map[string]string{}
	for _, e := range clean.Plan.Events {
		trace := traces[e.ID] + namedType(e)
		latest[trace] = cmp.Or(tables[e.ID], latest[trace])
		byEvent[e.ID] = fmt.Sprintf("%x", sha256.Sum256([]byte(trace+latest[trace])))
	}
	return byEvent
}
