package diagnosis

import (
	"regexp"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/trace"
)

// This file explains what went wrong through order and overlap alone.

var (
	assignments = regexp.MustCompile(`\bset (.*?)(?: where | returning | from |$)`)
	constant    = regexp.MustCompile(`^ ?[^ =]+ ?= ?(\?|excluded\.\S+|true|false|null|now\(\)|current_timestamp)(::\w+)?$`)
)

// overwrites reports whether the step sets values that do not depend on the old ones.
func overwrites(s *trace.Step) bool {
	m := assignments.FindStringSubmatch(s.Fingerprint)
	return m != nil && !slices.ContainsFunc(strings.Split(m[1], ","), func(set string) bool { return !constant.MatchString(set) })
}

// staleOverwrite finds a last write that put an older event's values over a newer one's.
func (e evidence) staleOverwrite() *Finding {
	for _, stale := range slices.Backward(e.Steps) {
		if !e.differs(stale) || len(stale.By.Events) != 1 || !overwrites(stale) {
			continue
		}
		onTable := func(s *trace.Step) bool { return s.Lasts() && s.Table == stale.Table }
		newer := last(e.Steps[:stale.Index], func(s *trace.Step) bool { return onTable(s) && len(s.By.Events) > 0 && !sameEvent(s.By, stale.By) })
		if newer == nil || last(e.Steps, onTable) != stale || newer.By.Overlaps(stale.By) {
			continue
		}
		before := first(e.Steps[:newer.Index], func(s *trace.Step) bool { return s.Lasts() && sameEvent(s.By, stale.By) && sameValues(s, stale) })
		if before != nil || e.Property == models.Converges && e.produced(stale.By) < e.produced(newer.By) {
			return because(staleOverwrite, "%s came after the newer %s. Its %s never asked which is newer, and overwrote what %s had written.",
				stale.By, newer.By, stale, newer)
		}
	}
	return nil
}

// produced returns the place of a delivery's event in the order of production.
func (e evidence) produced(a *trace.Actor) int {
	return slices.IndexFunc(e.Plan.Events, func(event models.Event) bool { return slices.Contains(a.Events, event.ID) })
}

// missed returns the last read, up to and including write, that ran too early
// to see what other went on to commit to the same table.
func missed(write *trace.Step, other *trace.Actor) *trace.Step {
	return last(write.By.Steps, func(read *trace.Step) bool {
		if read.Index > write.Index || read.Failed() || read.Tx == nil || read.Tx.Undone {
			return false
		}
		return first(other.Steps, func(s *trace.Step) bool {
			if read.Verb == trace.Redis {
				return !read.Lasts() && s.Lasts() && s.Verb == trace.Redis && s.Index > read.Index
			}
			// A SELECT that waited for a lock sees what it waited for. A subquery does not.
			at := read.Index
			if read.Verb == trace.Select {
				at = read.Done
			}
			if begin := read.Tx.Steps[0]; len(read.Tx.Steps) > 1 && strings.Contains(begin.Fingerprint, "repeatable read") {
				at = read.Tx.Steps[1].Index // where the snapshot was taken
			}
			looked := slices.Contains(read.Reads, s.Table) || read.Verb == trace.Update && !read.Wrote && read.Table == s.Table
			return s.Lasts() && s.Tx.End > at && looked
		}) != nil
	})
}

// checkThenAct finds a write that rests on a read which another actor had made out of date.
func (e evidence) checkThenAct() *Finding {
	if !e.faultless() {
		return nil
	}
	for _, write := range slices.Backward(e.Steps) {
		if !e.differs(write) {
			continue
		}
		for _, other := range e.Actors {
			if other == write.By || !other.Overlaps(write.By) || other.IsWorker() || write.By.IsWorker() {
				continue
			}
			read := missed(write, other)
			if read == nil {
				continue
			}
			theirs := first(other.Steps, func(s *trace.Step) bool { return s.Lasts() && touches(read, s.Table) && s.Index < write.Tx.End })
			switch {
			case theirs == nil:
			case read == write:
				return because(staleRead, "%s's %s could not see %s's %s, and wrote a result that leaves it out.", write.By, write, other, theirs)
			case write.Verb == trace.Insert && theirs.Verb == trace.Insert && write.Table == theirs.Table:
				return because(findOrCreate, "%s's %s could not see %s's %s, so it inserted a row of its own at %s.", write.By, read, other, theirs, number{write})
			default:
				return because(staleRead, "%s's %s could not see %s's %s, and it went on to %s as if nothing had changed.", write.By, read, other, theirs, write)
			}
		}
	}
	return nil
}

// takenForDuplicate finds an event that came once, was turned away by its first write, and was acked.
func (e evidence) takenForDuplicate() *Finding {
	if !e.faultless() || e.Property != models.ExactlyOnce {
		return nil
	}
	for _, a := range e.Actors {
		write := first(a.Steps, func(s *trace.Step) bool { return s.Changes() })
		if !e.concerns(a) || len(a.Events) != 1 || a.Earlier != nil || a.Outcome() != models.Ack || write == nil || write.Wrote {
			continue
		}
		same := func(s *trace.Step) bool { return s.Lasts() && s.Table == write.Table && len(s.By.Events) > 0 }
		if next := first(e.Steps[write.Index:], same); next != nil && write.Verb == trace.Update && e.produced(next.By) < e.produced(a) {
			return because(earlyEventDropped, "%s came before the older %s. Its %s matched no row, yet it was acked (%s), so it never came again.",
				a, next.By, write, a.Answer)
		}
		earlier := last(e.Steps[:write.Index], func(s *trace.Step) bool { return same(s) && s.Fingerprint == write.Fingerprint })
		if earlier != nil && !write.Failed() && !earlier.By.Overlaps(a) && !slices.Contains(e.Plan.Kinds(), models.Reorder) {
			return because(takenForDuplicate, "%s had never been delivered before, yet after %s of %s its own %s changed no row, and it was acked.",
				a, earlier, earlier.By, write)
		}
	}
	return nil
}

// rejectionForgotten finds an event that was rejected, and applied when it came again.
func (e evidence) rejectionForgotten() *Finding {
	for _, a := range e.Actors {
		if was := a.Earlier; was != nil && was.Outcome() == models.Reject && a.Outcome() == models.Ack && first(was.Steps, (*trace.Step).Lasts) == nil {
			if write := first(a.Steps, e.differs); write != nil {
				return because(rejectionForgotten, "%s was rejected (%s), and nothing recorded that. Its repeat was judged afresh and committed %s.", was, was.Answer, write)
			}
		}
	}
	return nil
}

// answerNotKept finds a plain repeat that was answered afresh.
func (e evidence) answerNotKept() *Finding {
	for _, a := range e.Actors {
		was := a.Earlier
		if was == nil || !e.concerns(a) || !a.Outcome().Final() || !was.Outcome().Final() || a.Overlaps(was) {
			continue
		}
		if a.Answer.Text != was.Answer.Text || a.Answer.Result != was.Answer.Result {
			return because(answerNotKept, "%s was answered at %s. Its repeat got an answer of its own at %s, and not that one.", was, was.Answer, a.Answer)
		}
	}
	return nil
}
