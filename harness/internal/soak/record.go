package soak

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/harness/internal/postgres"
	"github.com/redeliver/redeliver/harness/internal/search"
	"github.com/redeliver/redeliver/models"
)

const (
	saveEvery = 20 * time.Second
	maxDoubts = 10
	// maxCells bounds the coverage of a consumer that never says the same thing twice.
	maxCells = 10000
)

// A record is a soak's result so far. It is safe for concurrent use.
type record struct {
	Options
	folder *folder
	plans  *planner
	began  time.Time
	// earlier is how long the soak had run before this process.
	earlier time.Duration
	saving  sync.Mutex

	mu sync.Mutex
	// result leaves out coverage, and the trials of labs.
	result   models.Result
	coverage search.Coverage
	labs     map[*lab.Lab]*postgres.Server
	phase    string
}

func newResult(spec lab.Spec, o Options) models.Result {
	rules := spec.Rules
	rules.Invariants = nil // JSON holds no functions
	subject := digest(spec.Schema, spec.Rows, spec.Events, spec.ModelQuery, rules)
	for _, invariant := range spec.Rules.Invariants {
		subject = digest(subject, invariant.Name, invariant.SQL)
	}
	return models.Result{
		Format: models.Format, Name: o.Name, Seed: o.Search.Seed,
		Soak: &models.Soak{Subject: strconv.FormatUint(subject, 16), Shards: []int{o.Shard}, Of: o.Shards},
	}
}

func newRecord(result models.Result, o Options, f *folder, plans *planner) *record {
	return &record{
		Options: o, folder: f, plans: plans, result: result, labs: map[*lab.Lab]*postgres.Server{}, phase: "start",
		began: time.Now(), earlier: time.Duration(result.Seconds * float64(time.Second)),
	}
}

// running is the time of this process, and elapsed that of the whole soak.
func (r *record) running() time.Duration { return time.Since(r.began) }
func (r *record) elapsed() time.Duration { return r.earlier + r.running() }
func (r *record) left() time.Duration    { return r.Duration - r.elapsed() }

func (r *record) change(change func(*models.Result)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.result)
}

func (r *record) enter(phase string) { r.change(func(*models.Result) { r.phase = phase }) }

// follow counts a lab's trials, until it is told that the lab has ended.
func (r *record) follow(l *lab.Lab, server *postgres.Server) (ended func()) {
	r.change(func(result *models.Result) { r.labs[l], result.Postgres = server, server.String() })
	return func() {
		r.change(func(result *models.Result) {
			result.Trials, result.Acks = result.Trials+int(l.Trials.Load()), result.Acks+int(l.Acks.Load())
			delete(r.labs, l)
		})
	}
}

func (r *record) searched(search models.Result) {
	r.change(func(result *models.Result) {
		// One that a resumed soak had no time for takes nothing back.
		if result.Coverage = models.SumCoverage(result.Coverage, search.Coverage); search.Depth >= result.Depth {
			result.Depth, result.Masked, result.NotObserved, result.Notes = search.Depth, search.Masked, search.NotObserved, search.Notes
		}
	})
}

func (r *record) tried(h *models.History, failed bool) {
	r.change(func(result *models.Result) {
		if result.Samples++; len(r.coverage.Cells) < maxCells {
			r.coverage.Add(h, failed)
		}
	})
}

// unobserved notes something that the soak cannot do to this consumer.
func (r *record) unobserved(format string, args ...any) {
	r.change(func(result *models.Result) {
		if text := fmt.Sprintf(format, args...); !slices.Contains(result.NotObserved, text) {
			result.NotObserved = append(result.NotObserved, text)
		}
	})
}

func (r *record) doubt(cause string) {
	r.change(func(result *models.Result) {
		if len(result.Soak.Doubts) < maxDoubts {
			result.Soak.Doubts = append(result.Soak.Doubts, fmt.Sprintf("after %v, %s", r.elapsed().Round(time.Second), cause))
		}
	})
}

func (r *record) found(cause string, v models.Violation) {
	var news bool
	r.change(func(result *models.Result) {
		news = result.Count(models.Cause{Name: cause, Trials: 1, Seconds: r.elapsed().Seconds()}, v)
	})
	if news {
		r.checkpoint()
	}
}

// again counts one more trial of a known cause.
func (r *record) again(cause string) {
	r.change(func(result *models.Result) {
		causes := result.Soak.Causes
		causes[slices.IndexFunc(causes, func(c models.Cause) bool { return c.Name == cause })].Trials++
	})
}

func (r *record) failed() (failed bool) {
	r.change(func(result *models.Result) { failed = len(result.Violations) > 0 })
	return failed
}

// counts returns the trials and the acks so far. The caller holds mu.
func (r *record) counts() (trials, acks int) {
	trials, acks = r.result.Trials, r.result.Acks
	for l := range r.labs {
		trials, acks = trials+int(l.Trials.Load()), acks+int(l.Acks.Load())
	}
	return trials, acks
}

// behaviours counts those seen so far. A kill may have left the planner's checkpoint behind the report. The caller holds mu.
func (r *record) behaviours() int { return max(r.plans.seen(), r.result.Soak.Behaviours) }

// snapshot returns a copy of the result with its verdict. A soak that has not had its time is not a pass.
func (r *record) snapshot(finished bool) models.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	result, soak := r.result, *r.result.Soak
	soak.Causes, soak.Readings = slices.Clone(soak.Causes), slices.Clone(soak.Readings)
	soak.Finished, soak.Behaviours = finished, r.behaviours()
	result.Soak, result.Violations = &soak, append([]models.Violation{}, result.Violations...)
	result.Seconds, result.Coverage = r.elapsed().Seconds(), models.SumCoverage(result.Coverage, r.coverage.Cells)
	result.Trials, result.Acks = r.counts()
	switch result.Verdict, result.Cause = models.Inconclusive, ""; {
	case len(result.Violations) > 0:
		result.Verdict = models.Fail
	case len(soak.Doubts) > 0:
		result.Cause = soak.Doubts[0]
	case !finished:
		result.Cause = fmt.Sprintf("the soak has had %v of its %v, with no violation so far; if it was stopped, the same command resumes it",
			r.elapsed().Round(time.Second), r.Duration)
	case result.Depth == 0:
		result.Cause = fmt.Sprintf("the duration of %v ended before depth 1 did: raise it, or give fewer kinds of sample event", r.Duration.Round(time.Millisecond))
	default:
		result.Verdict = models.Pass
	}
	return result
}

func (r *record) save(finished bool) (models.Result, error) {
	r.saving.Lock()
	defer r.saving.Unlock()
	saved := r.plans.checkpoint()
	result := r.snapshot(finished)
	return result, r.folder.save(&result, saved)
}

// checkpoint saves what there is. A disk that is full now may have room by the end, and the last save tells.
func (r *record) checkpoint() { _, _ = r.save(false) }

// conclude saves the last report. A soak that gave up is finished too: the same command starts anew.
func (r *record) conclude(interrupted bool) (models.Result, error) {
	result, err := r.save(!interrupted)
	if err != nil {
		err = fmt.Errorf("saving the report: %w", err)
	}
	return result, err
}

// keep shows the progress, takes readings and saves checkpoints, until it is stopped.
func (r *record) keep() (stop func()) {
	done, saved := make(chan struct{}), time.Now()
	var keeping sync.WaitGroup
	keeping.Go(func() {
		for tick := time.Tick(250 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-tick:
			}
			r.progress()
			if r.read(); time.Since(saved) >= saveEvery {
				saved = time.Now()
				r.checkpoint()
			}
		}
	})
	return func() { close(done); keeping.Wait() }
}

func (r *record) progress() {
	if r.Search.Progress == nil {
		return
	}
	p := models.Progress{Elapsed: r.elapsed(), Budget: r.Duration}
	r.change(func(result *models.Result) {
		p.Phase, p.Violations = r.phase, len(result.Violations)
		p.Trials, p.Acks = r.counts()
	})
	r.Search.Progress(p)
}
