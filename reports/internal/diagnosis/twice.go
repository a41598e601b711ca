package diagnosis

import (
	"slices"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/trace"
)

// This file explains what took effect twice.

// repeated finds a write that lasted twice for one event, and says what let it.
func (e evidence) repeated() *Finding {
	rules := []func(once, again *trace.Step) *Finding{
		e.callRepeated, e.unknownCommit, e.guardExpired, e.claimLost, e.guardFailedOpen, e.bothChecked, e.effectFirst, e.noGuard,
	}
	for _, rule := range rules {
		for i, once := range e.Steps {
			if !e.differs(once) || !e.concerns(once.By) {
				continue
			}
			if again := first(e.Steps[i+1:], func(s *trace.Step) bool { return repeats(once, s) }); again != nil {
				if f := rule(once, again); f != nil {
					return f
				}
			}
		}
	}
	return nil
}

// repeats reports whether again is the same work as once, done for good a second time.
func repeats(once, again *trace.Step) bool {
	if !again.Lasts() || again.Tx == once.Tx || again.Fingerprint != once.Fingerprint {
		return false
	}
	a, b := once.By, again.By
	switch {
	case a.IsWorker() && b.IsWorker():
		return sameValues(once, again) || once.Verb == trace.Call && len(once.Args) > 0 && slices.Contains(again.Args, once.Args[0])
	case a == b:
		return once.Tx.Steps[len(once.Tx.Steps)-1].Unheard()
	case len(a.Events) > 1 || len(b.Events) > 1:
		return sameEvent(a, b) && sameValues(once, again)
	}
	return sameEvent(a, b)
}

func (e evidence) callRepeated(once, again *trace.Step) *Finding {
	if once.Verb != trace.Call {
		return nil
	}
	key := func(s *trace.Step) string {
		if len(s.Args) < 2 {
			return ""
		}
		return s.Args[1]
	}
	switch {
	case key(once) != key(again):
		return because(callRepeated, "%s made %s, and %s made %s under another key, so the service took it for a new one.", once.By, once, again.By, again)
	case key(once) == "":
		return because(callRepeated, "%s made %s and %s made %s. No transaction can undo a call, and nothing told the service that the second was a repeat.",
			once.By, once, again.By, again)
	}
	return nil
}

func (e evidence) unknownCommit(once, again *trace.Step) *Finding {
	end := once.Tx.Steps[len(once.Tx.Steps)-1]
	if once.By != again.By || !end.Unheard() || end.Struck(models.Crash) || once.By.IsWorker() {
		return nil
	}
	return because(unknownCommit, "%s took effect, but its reply never came. The consumer or its driver took that for a failure and ran %s again.", end, again)
}

func (e evidence) guardExpired(once, again *trace.Step) *Finding {
	for _, marker := range again.By.Steps {
		written := first(once.By.Steps, func(s *trace.Step) bool { return s.Lasts() && s.Fingerprint == marker.Fingerprint })
		if !marker.Lasts() || marker == again || written == nil || once.By.Last() > again.By.First() {
			continue
		}
		between := e.Steps[once.By.Last():again.By.First()]
		if sweep := first(between, func(s *trace.Step) bool { return s.Lasts() && s.Verb == trace.Delete && s.Table == marker.Table }); sweep != nil {
			return because(guardExpired, "%s removed what %s had recorded, so the late copy looked new and ran %s again.", sweep, written, again)
		}
		if wait := first(between, func(s *trace.Step) bool { return s.Kind == models.Waited }); wait != nil && marker.Verb == trace.Redis {
			return because(guardExpired, "What %s had recorded expired while time passed (%s), so the late copy looked new and ran %s again.", written, wait, again)
		}
	}
	return nil
}

func (e evidence) claimLost(once, again *trace.Step) *Finding {
	for _, pair := range [][2]*trace.Step{{once, again}, {again, once}} {
		mine, theirs := pair[0], pair[1]
		lost := first(mine.By.Steps, func(s *trace.Step) bool { return s.Struck(models.Stall, models.CutIdle) })
		if lost == nil || mine.By == theirs.By || !mine.By.Overlaps(theirs.By) || lost.Index > mine.Tx.End {
			continue
		}
		claim := last(mine.By.Steps, func(s *trace.Step) bool {
			if lost.Struck(models.CutIdle) {
				return s.Index < lost.Index && s.Kind == models.SQL && s.Conn != lost.Conn && (s.Verb == trace.Lock || s.Table != "")
			}
			return s.Lasts() && s.Tx.End < lost.Index && s.Tx != mine.Tx
		})
		if claim != nil && first(theirs.By.Steps, func(s *trace.Step) bool { return s.Verb == claim.Verb && s.Table == claim.Table }) != nil {
			cause := leaseLost
			if lost.Struck(models.CutIdle) {
				cause = lockLost
			}
			return because(cause, "%s claimed the work with %s and lost that claim without noticing. %s took over and ran %s, and %s still ran %s.",
				mine.By, claim, theirs.By, theirs, mine.By, mine)
		}
	}
	return nil
}

// guardFailedOpen finds a look-up or a lock that failed, after which the work went ahead.
func (e evidence) guardFailedOpen(once, again *trace.Step) *Finding {
	for _, write := range []*trace.Step{again, once} {
		failed := first(write.By.Steps, func(s *trace.Step) bool {
			retried := func(r *trace.Step) bool { return r.Index > s.Index && r.Fingerprint == s.Fingerprint && !broke(r) }
			guards := s.Verb == trace.Select || s.Verb == trace.Lock || s.Verb == trace.Redis
			return s.Index < write.Index && guards && injected(s) && first(write.By.Steps, retried) == nil
		})
		if failed != nil && once.By != again.By && !write.By.IsWorker() {
			return because(guardFailedOpen, "%s failed, and %s went on to %s without it.", failed, write.By, write)
		}
	}
	return nil
}

// bothChecked finds a copy that looked for the other's work before it was committed.
func (e evidence) bothChecked(once, again *trace.Step) *Finding {
	if once.By == again.By || first(slices.Concat(once.By.Steps, again.By.Steps), injected) != nil {
		return nil
	}
	mine, theirs := missed(again, once.By), missed(once, again.By)
	switch {
	case mine == nil:
		return nil
	case mine == again && theirs == once:
		return because(checkThenAct, "%s and %s each looked for the other's row before it was committed. One statement is no lock: both went ahead.", theirs, number{mine})
	}
	f := because(checkThenAct, "%s checked with %s before %s had committed. Both copies passed the check, and both wrote: at %s and at %s.",
		again.By, mine, once.By, number{once}, number{again})
	if theirs != nil {
		f.Steps = append(f.Steps, theirs.Index)
	}
	return f
}

// effectFirst finds an effect that lasted while the marker that a retry looks for did not.
func (e evidence) effectFirst(once, again *trace.Step) *Finding {
	fault := first(once.By.Steps, func(s *trace.Step) bool { return s.Index >= once.Index && (injected(s) || s.Struck(models.CutIdle)) })
	if fault == nil || fault.Index > again.Index {
		return nil
	}
	marker := first(again.By.Steps, func(m *trace.Step) bool {
		consulted := func(s *trace.Step) bool { return s.Index < again.Index && s.Index > fault.Index && touches(s, m.Table) }
		lastedBefore := func(s *trace.Step) bool {
			return s.Index < again.Index && s != m && s.Lasts() && s.Fingerprint == m.Fingerprint && s.By == once.By
		}
		return m.Index > fault.Index && m.Lasts() && m.Tx != again.Tx && m.Tx.End > again.Tx.End &&
			first(again.By.Steps, consulted) != nil && first(e.Steps[once.Index:], lastedBefore) == nil
	})
	if marker == nil {
		return nil
	}
	return because(effectBeforeMarker, "%s commits before its marker, %s. The fault fell between the two commits, so the retry found no marker and repeated the work at %s.",
		once, marker, number{again})
}

// noGuard finds a repeat that came after the first delivery had done all that the repeat does.
func (e evidence) noGuard(once, again *trace.Step) *Finding {
	if once.By == again.By || once.By.IsWorker() || first(again.By.Steps, injected) != nil {
		return nil
	}
	for _, s := range again.By.Steps {
		finished := func(was *trace.Step) bool {
			return was.Lasts() && was.Fingerprint == s.Fingerprint && was.Tx.End < again.By.First()
		}
		if s.Lasts() && first(once.By.Steps, finished) == nil {
			return nil
		}
	}
	// Whatever came between may have removed a guard.
	between := e.Steps[min(once.Tx.End+1, again.Index):again.Index]
	if first(between, func(s *trace.Step) bool {
		return s.Kind == models.Waited || s.Lasts() && (s.Verb == trace.Delete || s.Verb == trace.Redis) && s.By != again.By
	}) != nil {
		return nil
	}
	return because(noGuard, "%s had committed %s. Nothing in the database stopped %s, which ran %s again.", once.By, once, again.By, again)
}
