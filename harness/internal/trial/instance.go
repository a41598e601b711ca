package trial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/faults/gate"
	"github.com/redeliver/redeliver/faults/redisgate"
	"github.com/redeliver/redeliver/internal/proc"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
)

// An instance is one running copy of the target, with its gates. Apart from the
// channels and the log, only the scheduler touches it.
type instance struct {
	slot     int
	target   targets.Instance // nil until it has started
	door     *gate.Door
	gates    []io.Closer
	log      proc.Tail
	events   chan<- event
	shortcut *shortcut
	cancel   context.CancelFunc
	// dead is closed when it has been killed. Its gates then get cuts for answers.
	dead chan struct{}

	launched time.Time
	// used is set once it has had a delivery, and awake once it has shown that it is up.
	used, awake bool
	// active is set while it takes part in the trial. Otherwise its steps wait in backlog.
	active  bool
	backlog []*step
	// refused is set once it has nacked in this trial.
	refused bool
	// spoilt is set when it may carry something over into another trial.
	spoilt bool
	txs    map[faults.Session]*transaction
	// unanswered holds the events that it left in silence.
	unanswered map[string]bool
	// rounds counts, by key, the polls without effect since the last one that had any.
	rounds map[string]int
	// unretried is the key of its worker's faulted step, until that is tried again.
	unretried string
}

// An event is news for the scheduler from another goroutine.
type event struct {
	instance *instance
	// One of these three is set, or none if the instance has exited or failed to start.
	step    *step
	actor   *actor
	started targets.Instance

	result  *models.Step // of a step that has run
	halfway bool
	answers []models.Answer
	err     error
}

// A StartError is an instance's failure to start.
type StartError struct {
	Err error
	// Log is the end of its output.
	Log string
}

func (e *StartError) Error() string {
	if e.Log == "" {
		return "the consumer did not start: " + e.Err.Error()
	}
	return fmt.Sprintf("the consumer did not start: %v\nits last output:\n%s", e.Err, e.Log)
}

func (e *StartError) Unwrap() error { return e.Err }

// launch begins to start an instance in a slot. An event tells how that ends.
func (r *Rig) launch(slot int) (*instance, error) {
	in := &instance{slot: slot, door: r.gate.Door(), events: r.events, shortcut: &r.shortcut, dead: make(chan struct{}), launched: time.Now()}
	ctx, cancel := context.WithCancel(r.ctx)
	in.cancel, r.slots[slot] = cancel, in
	env := targets.Env{
		Instance: int(r.instances.Add(1)), Log: &in.log, Vars: map[string]string{},
		DatabaseURL: in.door.URL(port{in, false}), WorkerURL: in.door.URL(port{in, true}), DirectURL: r.db.URL(),
	}
	target := r.Target
	if slot == 0 {
		target = chores(r.Rules.Chores)
	} else if err := r.openGates(in, env.Vars); err != nil {
		return nil, err
	}
	r.starting.Go(func() {
		giveUp := time.AfterFunc(r.Rules.StartTimeout, cancel)
		started, err := target.Start(ctx, env)
		if late := !giveUp.Stop(); late && err == nil {
			started.Kill()
			err = errors.New("it took longer than start_timeout")
		}
		if err != nil {
			in.send(event{instance: in, err: err})
			return
		}
		in.send(event{instance: in, started: started})
		select {
		case <-started.Done():
			in.send(event{instance: in})
		case <-in.dead:
		}
		if <-in.dead; in.target == nil { // it was given up on before the scheduler heard of it
			started.Kill()
		}
	})
	return in, nil
}

func (r *Rig) openGates(in *instance, vars map[string]string) error {
	if r.redis != nil {
		g, err := redisgate.Listen(r.redis.Addr(), r.redis.Password(), port{in, false})
		if err != nil {
			return err
		}
		in.gates, vars["REDIS_URL"] = append(in.gates, g), g.URL()
	}
	for i, service := range r.stubs {
		g, err := service.Listen(port{in, false})
		if err != nil {
			return err
		}
		in.gates, vars[r.Rules.Effects[i].Env] = append(in.gates, g), g.URL()
	}
	return nil
}

// kill ends an instance and returns once its locks are free. It dies before
// its connections do, so that it cannot react to losing them.
func (r *Rig) kill(in *instance) {
	if in.target != nil {
		in.target.Kill()
	}
	in.cancel()
	close(in.dead)
	for _, g := range in.gates {
		_ = g.Close()
	}
	in.door.Close()
	r.slots[in.slot] = nil
}

func (r *Rig) killAll() {
	for _, in := range r.slots {
		if in != nil {
			r.kill(in)
		}
	}
}

func (in *instance) send(e event) {
	in.shortcut.queued.Add(1)
	select {
	case in.events <- e:
	case <-in.dead:
		in.shortcut.queued.Add(-1)
	}
}

func (in *instance) exited() bool { return in.target != nil && closed(in.target.Done()) }

// exit says how it ended, if it can tell.
func (in *instance) exit() error {
	if process, ok := in.target.(interface{ Err() error }); ok && process.Err() != nil {
		return process.Err()
	}
	return errors.New("it exited")
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A port is the scheduler as one instance's gates see it.
type port struct {
	*instance
	// worker is set for a port whose steps are all background work.
	worker bool
}

func (p port) Before(r *faults.Request) faults.Order {
	s := &step{
		Step: r.Step, session: r.Session, prepare: r.Prepare, instance: p.instance, background: p.worker,
		order: make(chan faults.Order, 1), arrived: time.Now(), index: -1,
	}
	r.Note = s
	return p.ask(event{instance: p.instance, step: s}, models.CutBefore)
}

func (p port) After(r *faults.Request) faults.Order {
	result := r.Step
	return p.ask(event{instance: p.instance, step: r.Note.(*step), result: &result, halfway: r.Halfway}, models.CutAfter)
}

func (p port) ask(e event, ifDead models.FaultKind) faults.Order {
	if !p.shortcut.take(e) {
		p.send(e)
	}
	select {
	case order := <-e.step.order:
		return order
	case <-p.dead:
		return faults.Order{Fault: ifDead, How: models.Reset}
	}
}
