// Package command runs the processes of a consumer. The targets that attach a
// program, whatever their protocol, start their instances through it.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"sync"

	"github.com/redeliver/redeliver/internal/proc"
	"github.com/redeliver/redeliver/targets"
)

// A Spec says how to run one instance of a consumer.
//
// Each process gets DATABASE_URL, PGHOST and its kin, the variables of the
// targets.Env and those of the protocol, such as PORT. Written as ${NAME}, these
// and ${INSTANCE} expand in Command, Workers and Env. All else stays text.
type Spec struct {
	// Command is the program that takes deliveries, and its arguments. No shell reads it.
	Command []string
	// Workers are further processes. All their SQL is background work.
	Workers [][]string
	// Dir is where they run. The default is the current directory.
	Dir string
	// Env sets further variables, and overrides the given ones.
	Env map[string]string
}

// Traits returns what the spec implies, for a target to add its own to.
func (s Spec) Traits() targets.Traits { return targets.Traits{Background: len(s.Workers) > 0} }

// Start runs one instance, with vars as further variables and all output going
// to env.Log. It does not wait for the processes to be ready.
func (s Spec) Start(env targets.Env, vars map[string]string) (*Group, error) {
	return s.StartPiped(env, vars, nil, env.Log)
}

// StartPiped is Start with the standard input and output of Command replaced.
func (s Spec) StartPiped(env targets.Env, vars map[string]string, stdin *os.File, stdout io.Writer) (*Group, error) {
	g := &Group{done: make(chan struct{})}
	for i, argv := range append([][]string{s.Command}, s.Workers...) {
		url := env.DatabaseURL
		if i > 0 {
			url = env.WorkerURL
		}
		cmd, err := s.prepare(argv, url, env, vars)
		if err == nil {
			if i == 0 {
				cmd.Stdout = stdout
				if stdin != nil {
					cmd.Stdin = stdin
				}
			}
			err = g.start(cmd)
		}
		if err != nil {
			g.Kill()
			return nil, err
		}
	}
	return g, nil
}

// Run runs one instance until a process exits or ctx ends. It returns nil if that process succeeded.
func (s Spec) Run(ctx context.Context, env targets.Env) error {
	g, err := s.Start(env, nil)
	if err != nil {
		return err
	}
	defer g.Kill()
	select {
	case <-g.Done():
		if g.succeeded {
			return nil
		}
		return g.Err()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Migration returns a harness.Config.Migrate that runs Command to its end, with
// vars as further variables and no workers. A failure comes with its last output.
func (s Spec) Migration(vars map[string]string) func(ctx context.Context, databaseURL string) error {
	s.Workers = nil
	return func(ctx context.Context, databaseURL string) error {
		var output proc.Tail
		err := s.Run(ctx, targets.Env{DatabaseURL: databaseURL, Vars: vars, Log: &output})
		if last := output.String(); err != nil && last != "" {
			return fmt.Errorf("%w\nIts last output:\n%s", err, last)
		}
		return err
	}
}

func (s Spec) prepare(argv []string, databaseURL string, env targets.Env, extra map[string]string) (*exec.Cmd, error) {
	if len(argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	vars, err := given(databaseURL, env.Vars, extra)
	if err != nil {
		return nil, err
	}
	expand := expander(vars, env.Instance)
	args := make([]string, len(argv))
	for i, arg := range argv {
		args[i] = expand(arg)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.Dir, env.Log, env.Log
	cmd.Env = withoutDatabase(cmd.Environ())
	for name, value := range vars {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+expand(value))
	}
	return cmd, nil
}

// A Group is the running processes of one instance. Embedded, it gives a
// targets.Instance its Done and Kill.
type Group struct {
	processes []*proc.Process
	done      chan struct{}
	once      sync.Once
	err       error
	succeeded bool
}

func (g *Group) start(cmd *exec.Cmd) error {
	name := cmd.Args[0]
	p, err := proc.Start(cmd)
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, exec.ErrDot):
		return fmt.Errorf("command %q not found on PATH: install it, or give its path, such as ./%s", name, name)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("command %q not found in %s, or its #! line names a missing program: build it first, or correct the path", name, cmd.Dir)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("command %q is not executable: chmod +x it, or put its interpreter in front", name)
	case err != nil:
		return fmt.Errorf("starting %q: %w", name, err)
	}
	g.processes = append(g.processes, p)
	go func() {
		<-p.Done()
		g.once.Do(func() {
			status := "exit status 0"
			if g.succeeded = p.Err() == nil || errors.Is(p.Err(), exec.ErrWaitDelay); !g.succeeded {
				status = p.Err().Error()
			}
			g.err = fmt.Errorf("%s ended with %s", name, status)
			close(g.done)
		})
	}()
	return nil
}

// Done is closed once any of the processes has ended and its output has been passed on.
func (g *Group) Done() <-chan struct{} { return g.done }

// Err says which process ended first and with what status. It is nil until Done is closed.
func (g *Group) Err() error {
	select {
	case <-g.done:
		return g.err
	default:
		return nil
	}
}

// Kill sends SIGKILL to each process and all that it started, and waits for their end.
func (g *Group) Kill() {
	// All at once, so that no process sees another die and cleans up.
	var killing sync.WaitGroup
	for _, p := range g.processes {
		killing.Go(func() {
			p.Kill()
			<-g.done
		})
	}
	killing.Wait()
}
