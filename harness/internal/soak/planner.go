package soak

import (
	"encoding/binary"
	"encoding/json"
	"hash/fnv"
	"io"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/harness/internal/search"
	"github.com/redeliver/redeliver/models"
)

// These bound a planner's memory.
const (
	triedSlots    = 1 << 20
	maxBehaviours = 1 << 18
	maxParents    = 512
)

// A planner comes up with plans that have not been tried: drawn ones, and
// changes to those whose trials showed new behaviour. A plan belongs to the shard
// of its hash, so shards need not know of each other. It is safe for concurrent use.
type planner struct {
	shard, shards uint64

	mu     sync.Mutex
	random *rand.Rand
	// drawn and streams count the samples and the long streams that have been made.
	drawn, streams uint64
	// tried holds a tag of each plan, in a slot that a later one may take. Forgetting costs only a repeat.
	tried []byte
	// behaviours is true for those that this process has seen, and so has a parent for.
	behaviours map[uint64]bool
	parents    []parent
}

// A checkpoint is what a planner needs to go on where it was. It holds none of the user's data.
type checkpoint struct {
	Format     int      `json:"format"`
	Drawn      uint64   `json:"drawn"`
	Streams    uint64   `json:"streams"`
	Tried      []byte   `json:"tried"`
	Behaviours []uint64 `json:"behaviours"`
}

func newPlanner(o Options, saved checkpoint) *planner {
	p := &planner{
		shard: uint64(o.Shard - 1), shards: uint64(o.Shards), drawn: saved.Drawn, streams: saved.Streams,
		tried: make([]byte, 4*triedSlots), behaviours: map[uint64]bool{},
	}
	p.random = rand.New(rand.NewPCG(o.Search.Seed, p.drawn*p.shards+p.shard))
	copy(p.tried, saved.Tried)
	for _, b := range saved.Behaviours {
		p.behaviours[b] = false
	}
	return p
}

func (p *planner) checkpoint() checkpoint {
	p.mu.Lock()
	defer p.mu.Unlock()
	return checkpoint{checkpointFormat, p.drawn, p.streams, slices.Clone(p.tried), slices.Collect(maps.Keys(p.behaviours))}
}

func (p *planner) seen() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.behaviours)
}

// digest hashes anything that JSON can hold.
func digest(values ...any) uint64 {
	return hash(func(w io.Writer) { _ = json.NewEncoder(w).Encode(values) })
}

func hash(write func(io.Writer)) uint64 {
	h := fnv.New64a()
	write(h)
	return rand.NewPCG(h.Sum64(), 0).Uint64() // FNV's own low bits are poorly mixed
}

// slot returns where a plan's tag goes. A trial under other beliefs about the consumer does not count as one of it.
func (p *planner) slot(l *lab.Lab, plan uint64) (slot []byte, tag uint32) {
	key := digest(plan, l.Habits.Cold(), l.Habits.Background(), l.Habits.Slow())
	return p.tried[key%triedSlots*4:], uint32(key>>32) | 1
}

// wants reports whether a plan is this shard's and has not been tried.
func (p *planner) wants(l *lab.Lab, plan models.Plan) bool {
	key := digest(plan)
	slot, tag := p.slot(l, key)
	p.mu.Lock()
	defer p.mu.Unlock()
	return key%p.shards == p.shard && binary.LittleEndian.Uint32(slot) != tag
}

// learn takes the outcome of a trial.
func (p *planner) learn(l *lab.Lab, out lab.Outcome) {
	slot, tag := p.slot(l, digest(out.Plan))
	p.mu.Lock()
	defer p.mu.Unlock()
	binary.LittleEndian.PutUint32(slot, tag)
	var news []int
	for step, b := range behaviours(out.History) {
		if seen, known := p.behaviours[b]; !seen && (known || len(p.behaviours) < maxBehaviours) {
			p.behaviours[b], news = true, append(news, step)
		}
	}
	// The children of a plan that fails would only fail again.
	if len(news) == 0 || len(out.Suspects) > 0 || out.Undecided || len(out.History.Steps) > maxParentSteps {
		return
	}
	if len(p.parents) == maxParents {
		i := p.random.IntN(maxParents)
		p.parents = slices.Delete(p.parents, i, i+1)
	}
	p.parents = append(p.parents, newParent(out, news))
}

// cases yields new cases until a moment.
func (p *planner) cases(l *lab.Lab, sampler *search.Sampler, until time.Time) iter.Seq[lab.Case] {
	return func(yield func(lab.Case) bool) {
		for time.Now().Before(until) {
			if c := p.propose(l, sampler); p.wants(l, c.Plan) && !yield(c) {
				return
			}
		}
	}
}

func (p *planner) propose(l *lab.Lab, sampler *search.Sampler) lab.Case {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.parents); n > 0 && p.random.IntN(3) > 0 {
		// The newest have had the fewest children.
		return p.parents[max(p.random.IntN(n), p.random.IntN(n))].child(p.random, !l.Traits.Queue)
	}
	p.drawn++
	return sampler.Case(p.drawn)
}

// streamSeed returns a source that no other long stream of any shard gets.
func (p *planner) streamSeed(seed uint64) *rand.Rand {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.streams++
	return rand.New(rand.NewPCG(seed, p.streams*p.shards+p.shard))
}
