package search

import (
	"hash/fnv"
	"slices"
	"strconv"

	"pgregory.net/rapid"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/models/streams"
)

// sampleEvents is the most sample events in a drawn stream.
const sampleEvents = 8

// A Sampler draws plans for a consumer whose clean run is known.
type Sampler struct {
	seed uint64
	all  int
	// parts draws from the sample events, and whole from the user's generator, if any.
	parts, whole *rapid.Generator[models.Plan]
}

// NewSampler returns a sampler for a lab that has learnt. events may be nil.
func NewSampler(l *lab.Lab, events *rapid.Generator[[]models.Event], seed uint64) *Sampler {
	o := streams.Options{
		Kinds: models.FaultKinds(), Workers: l.Habits.Works(), Free: !l.Traits.Queue,
		MaxDelay: l.Rules.MaxDelay, Chores: l.Rules.Chores, Batch: l.Rules.Batch,
	}
	steps, beside := 0, false
	for _, s := range l.Clean.Steps {
		if s.Kind == models.Sent {
			steps = 0
		} else if s.Gated() {
			steps++
		}
		o.Steps, beside = max(o.Steps, steps), beside || s.Beside
	}
	o.Kinds = slices.DeleteFunc(o.Kinds, func(k models.FaultKind) bool {
		return k == models.CutIdle && !beside || l.Traits.Queue && (k == models.Duplicate || k == models.LostAck)
	})
	s := &Sampler{seed: seed, all: len(l.Events), parts: streams.Plans(streams.Sublists(l.Events, sampleEvents, l.Ordered), o)}
	if events != nil {
		s.whole = streams.Plans(events, o)
	}
	return s
}

// Case returns the nth sample. It depends on nothing but the seed and n.
func (s *Sampler) Case(n uint64) lab.Case {
	seed := int(hash(strconv.FormatUint(s.seed, 10)+"/"+strconv.FormatUint(n, 10)) >> 1)
	if s.whole != nil && n%4 != 0 {
		return lab.Case{Plan: s.whole.Example(seed), Whole: true, Drawn: true}
	}
	plan := s.parts.Example(seed)
	return lab.Case{Plan: plan, Whole: len(plan.Events) == s.all, Drawn: true}
}

func hash(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text))
	return h.Sum64()
}
