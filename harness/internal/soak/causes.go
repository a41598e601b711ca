package soak

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/harness/internal/search"
	"github.com/redeliver/redeliver/harness/internal/shrink"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
)

// maxPatterns bounds what is remembered of violations, and so their number in the report.
const maxPatterns = 200

// causes spares most failing trials the shrinking, which a broken consumer would otherwise spend all night on.
type causes struct {
	patterns []pattern
	// spent is the time that has gone into verifying and shrinking.
	spent time.Duration
}

// A pattern is a shrunk violation's disturbances. A trial that has them all, and fails alike, is put down to its cause.
type pattern struct {
	cause string
	like  models.Violation
	needs []models.Coverage
}

func (p pattern) within(has []models.Coverage) bool {
	return !slices.ContainsFunc(p.needs, func(need models.Coverage) bool { return !slices.Contains(has, need) })
}

func disturbances(h *models.History) []models.Coverage {
	var c search.Coverage
	c.Add(h, false)
	return c.Cells
}

func (c *causes) recall(r models.Result) {
	for i, v := range r.Violations {
		c.add(r.Soak.Causes[i].Name, v)
	}
}

func (c *causes) add(cause string, v models.Violation) {
	if v.History != nil {
		c.patterns = append(c.patterns, pattern{cause, models.Violation{Property: v.Property, Kind: v.Kind}, disturbances(v.History)})
	}
}

// match returns the cause that a suspect is put down to, if any, and whether one like it has been seen at all.
func (c *causes) match(v models.Violation) (cause string, familiar bool) {
	has := disturbances(v.History)
	for _, p := range c.patterns {
		if !search.Alike(p.like, v) {
			continue
		}
		if familiar = true; p.within(has) {
			return p.cause, true
		}
	}
	return "", familiar
}

// examine follows up an outcome's suspects, and reports whether it failed. A new
// property or kind is always verified; a new way to an old one, for a quarter of the time.
func (s *soak) examine(out lab.Outcome, alone func(func(*lab.Rig))) (failed bool, err error) {
	var open []models.Violation
	for _, v := range out.Suspects {
		switch cause, familiar := s.causes.match(v); {
		case cause != "":
			s.record.again(cause)
			failed = true
		case !familiar || s.causes.spent < s.record.running()/4 && len(s.causes.patterns) < maxPatterns:
			open = append(open, v)
		}
	}
	if len(open) == 0 {
		return failed, nil
	}
	alone(func(rig *lab.Rig) {
		defer func(began time.Time) { s.causes.spent += time.Since(began) }(time.Now())
		var real []models.Violation
		real, err = rig.Verify(s.patient, out)
		for _, v := range real {
			failed = true
			if cause, _ := s.causes.match(v); cause == "" {
				s.report(s.minimize(rig, v, out.Whole))
			}
		}
	})
	if doubt, ok := errors.AsType[*lab.Doubt](err); ok {
		s.record.doubt(doubt.Cause)
		return failed, nil
	}
	return failed, err
}

// examineLong examines a stream in the shortest form that still looks wrong, and failing that, as it is.
func (s *soak) examineLong(ctx context.Context, rig *lab.Rig, out lab.Outcome, took time.Duration) (failed bool, err error) {
	if len(out.Suspects) == 0 {
		return false, nil
	}
	s.record.enter("shrink")
	ctx, done := context.WithTimeout(ctx, max(10*took, time.Minute))
	defer done()
	short := out
	shrink.Long(ctx, out.History, func(plan models.Plan) *models.History {
		// A part can take far longer to judge than the whole, since all of its orders are tried.
		ctx, done := context.WithTimeout(ctx, 2*took)
		defer done()
		next, usable, _ := tryCopies(ctx, rig, plan)
		if !usable || len(next.Suspects) == 0 {
			return nil
		}
		short = next
		return next.History
	})
	alone := func(f func(*lab.Rig)) { f(rig) }
	if failed, err = s.examine(short, alone); failed || err != nil || short.History == out.History {
		return failed, err
	}
	return s.examine(out, alone)
}

// minimize bounds search.Minimize, a single try of which can take long on a part of a stream.
func (s *soak) minimize(rig *lab.Rig, v models.Violation, whole bool) models.Violation {
	if v.Events > shrink.Short {
		return v
	}
	ctx, done := context.WithTimeout(s.patient, time.Minute)
	defer done()
	return search.Minimize(ctx, rig, v, whole)
}

// report takes a shrunk violation, and saves it at once if it is news.
func (s *soak) report(v models.Violation) {
	cause, diagnosed := reports.Cause(v)
	// A known mistake that strikes twice can end in another kind, which no shrinking takes away.
	for _, p := range s.causes.patterns {
		if !diagnosed && p.like.Property == v.Property && v.Property != models.Invariants && p.within(disturbances(v.History)) {
			cause = p.cause
			break
		}
	}
	s.causes.add(cause, v)
	s.record.found(cause, v)
}
