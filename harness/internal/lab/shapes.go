package lab

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/internal/sqltext"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/properties"
)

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

// probing is how a plan is run to see which of its values are generated.
func (l *Lab) probing(probe, shift bool) trial.Options {
	return trial.Options{Probe: probe, Shift: shift, Patience: l.patience() / 4}
}

// learnShapes runs a clean history's plan again, later, slower and with other serial
// ids, and masks what comes out differently. second is such a run, or nil.
func (r *Rig) learnShapes(ctx context.Context, first, second *models.History) (err error) {
	l := r.lab
	for shift, ticked, probe := l.shiftable, false, true; ; second = nil {
		if second == nil {
			if second, err = r.undisturbed(ctx, first.Plan, l.probing(probe, shift)); err != nil {
				return err
			}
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
		case !ok && l.Habits.Background() && l.window < 4*l.Rules.Watch:
			l.window = 4 * l.Rules.Watch
			return fmt.Errorf("%w, and a clean run may have ended before it did", trial.ErrBackground)
		case !ok:
			_, how := properties.Diffs(shapes, first.State, second.State)
			return Doubtf("two clean runs on new instances ended differently (%s), so there is no reference to compare with. "+
				"Does the consumer keep state outside its instance and its database? If the difference does not matter, ignore that table", how)
		case !ticked && learnt.MayTick(first.State, l.mentions):
			l.shapes.Store(learnt)
			time.Sleep(time.Second) // a whole one, since a clock may round as well as truncate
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
