package search

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"sync"
	"time"

	"github.com/redeliver/redeliver/harness/internal/lab"
)

const (
	// A consumer gets usualRigs at most, unless nearly all of its trials' time is spent waiting.
	usualRigs, mostRigs = 8, 24
	joinEvery           = 60 * time.Millisecond
	// One that starts within lightBoot gets one more rig for each spareEvery that its search lasts.
	lightBoot  = 100 * time.Millisecond
	spareEvery = 300 * time.Millisecond
	// One that takes heavyBoot is likely to need much memory.
	heavyBoot = time.Second
	// A trial that is in the way gets this long to end. Cutting it short costs a rig.
	grace = time.Second
)

// A Pool tries cases on several rigs and hands the outcomes back in order, so
// that nothing that is decided from them depends on the number of rigs.
type Pool struct {
	lab *lab.Lab
	// Of rigs, the first eager are always used, and the others once they have joined.
	rigs   []*lab.Rig
	joined []bool
	eager  int
	began  time.Time
	// busy is read-locked by each trial, so that Alone can stop them all.
	busy sync.RWMutex
	// cut ends the trials that began in this era.
	era context.Context
	cut context.CancelFunc
}

// NewPool returns a pool of that many rigs, or with 0 as many as suit the machine and the consumer.
func NewPool(l *lab.Lab, workers int) *Pool {
	p := &Pool{lab: l, began: time.Now(), eager: workers}
	if workers <= 0 {
		workers = min(mostRigs, l.MaxRigs())
		p.eager = min(runtime.GOMAXPROCS(0)+1, usualRigs)
	}
	p.joined = make([]bool, workers)
	p.era, p.cut = context.WithCancel(context.Background())
	for range workers {
		p.rigs = append(p.rigs, l.Rig())
	}
	return p
}

// joins waits until the ith rig is wanted. They come one by one, since each costs more than a small search takes.
func (p *Pool) joins(i int, stop <-chan struct{}) bool {
	for wait := time.Until(p.began.Add(time.Duration(i) * joinEvery)); !p.joined[i]; wait = joinEvery {
		select {
		case <-stop:
			return false
		case <-time.After(wait):
			p.joined[i] = p.wants(i)
		}
	}
	return true
}

// wants reports whether the ith rig would help. Those beyond the cores only fill the time in which others wait.
func (p *Pool) wants(i int) bool {
	habits, lasted := &p.lab.Habits, time.Since(p.began)
	boot := habits.Boot()
	switch {
	case i < p.eager:
		return true
	case i < usualRigs:
		return habits.Sleepy() || p.lab.Traits.Queue || boot < lightBoot && lasted > time.Duration(1+i-p.eager)*spareEvery
	}
	// A trial's work is guessed from the starts, and a core gets as many as fit into one delivery's wait.
	// A search that lasts has measured how much its trials wait.
	cores := runtime.GOMAXPROCS(0)
	work, perCore := boot/2+20*time.Millisecond, i/cores
	fits := time.Duration(perCore)*work < habits.Wait() || lasted > time.Duration(i)*spareEvery && float64(i)*p.lab.Busy() < float64(cores)
	return boot < heavyBoot && fits && lasted > time.Duration(perCore)*boot && p.lab.HasRoom()
}

// Close closes the rigs.
func (p *Pool) Close() error {
	errs := make([]error, len(p.rigs))
	var closing sync.WaitGroup
	for i, rig := range p.rigs {
		closing.Go(func() { errs[i] = rig.Close() })
	}
	closing.Wait()
	return errors.Join(errs...)
}

// Alone calls f with a rig while no trial of the pool's is running. Slow ones begin again afterwards.
func (p *Pool) Alone(f func(*lab.Rig)) {
	impatience := time.AfterFunc(grace, p.cut)
	p.busy.Lock()
	defer p.busy.Unlock()
	impatience.Stop()
	p.era, p.cut = context.WithCancel(context.Background())
	f(p.rigs[0])
}

// try tries a case unless stop is closed, and reports whether Alone cut it short.
func (p *Pool) try(ctx context.Context, rig *lab.Rig, c lab.Case, stop <-chan struct{}) (out lab.Outcome, again bool, err error) {
	p.busy.RLock()
	defer p.busy.RUnlock()
	select {
	case <-stop:
		return out, false, nil
	case <-ctx.Done():
		return out, false, context.Cause(ctx)
	default:
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.era, cancel)()
	out, err = rig.Try(ctx, c)
	return out, p.era.Err() != nil, err
}

// Try tries each item's case, and calls each with the outcomes until it returns false.
// It reports whether it came to the end of the items.
func Try[T any](ctx context.Context, p *Pool, items iter.Seq[T], toCase func(T) lab.Case, each func(T, lab.Outcome) bool) (bool, error) {
	type future struct {
		item    T
		outcome lab.Outcome
		err     error
		done    chan struct{}
	}
	var (
		work, inOrder = make(chan *future, len(p.rigs)), make(chan *future, 64+4*len(p.rigs))
		stop          = make(chan struct{})
		running       sync.WaitGroup
	)
	defer running.Wait()
	defer p.Alone(func(*lab.Rig) {}) // no outcome is wanted any more
	defer close(stop)
	running.Go(func() {
		defer close(inOrder)
		defer close(work)
		for item := range items {
			f := &future{item: item, done: make(chan struct{})}
			for _, queue := range []chan *future{inOrder, work} {
				select {
				case queue <- f:
				case <-stop:
					return
				}
			}
		}
	})
	for i, rig := range p.rigs {
		running.Go(func() {
			if !p.joins(i, stop) {
				return
			}
			for f := range work {
				for again := true; again; {
					f.outcome, again, f.err = p.try(ctx, rig, toCase(f.item), stop)
				}
				close(f.done)
			}
		})
	}
	for f := range inOrder {
		if <-f.done; f.err != nil || !each(f.item, f.outcome) {
			return false, f.err
		}
	}
	return true, nil
}
