// Package proc runs child processes that cannot outlive this one, however it
// ends, and that take their own children with them when they go.
package proc

import (
	"os/exec"
	"sync"
	"time"
)

// A Process is a running command with everything that it started.
type Process struct {
	done chan struct{}
	err  error

	mu   sync.Mutex
	tree *tree // nil once killed, since its ids may then be given to others
}

// Start starts cmd in a process group of its own and waits for it in the
// background. When the command exits, whatever it left running is killed.
//
// The wait closes pipes made by cmd.StdoutPipe, so set Stdout to a writer or to
// one end of an os.Pipe to be sure of the last output.
func Start(cmd *exec.Cmd) (*Process, error) {
	if cmd.WaitDelay == 0 {
		cmd.WaitDelay = time.Second // a survivor that holds an output pipe must not block Wait
	}
	t, err := startTree(cmd)
	if err != nil {
		return nil, err
	}
	p := &Process{done: make(chan struct{}), tree: t}
	go func() {
		defer close(p.done)
		if t.awaitExit() {
			p.killTree()
		}
		p.err = cmd.Wait()
		p.killTree()
	}()
	return p, nil
}

// Kill kills the command and its descendants without warning, and waits for the
// command. It may be called at any time and more than once.
func (p *Process) Kill() {
	p.killTree()
	<-p.done
}

// Done is closed when the command has exited and its output has been copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err is what cmd.Wait returned, or nil while the command runs.
func (p *Process) Err() error {
	select {
	case <-p.done:
		return p.err
	default:
		return nil
	}
}

// Quittable is for a server that holds something that SIGKILL would leak. The
// function that it returns sends SIGQUIT and kills only after a grace period.
// The same is done if this process ends first.
func (p *Process) Quittable() (quit func()) {
	p.withTree((*tree).quitAtExit)
	return func() {
		p.withTree((*tree).quit)
		select {
		case <-p.done:
		case <-time.After(5 * time.Second):
		}
		p.Kill()
	}
}

func (p *Process) killTree() {
	p.withTree(func(t *tree) {
		t.kill()
		p.tree = nil
	})
}

func (p *Process) withTree(f func(*tree)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tree != nil {
		f(p.tree)
	}
}

// RemoveAtExit has a directory removed once this process and its children are
// gone, unless cancel is called first. It does nothing on Windows.
func RemoveAtExit(dir string) (cancel func()) { return atExit("dir", dir) }

// RemoveContainerAtExit does the same for a container, if the docker command is installed.
func RemoveContainerAtExit(id string) (cancel func()) { return atExit("container", id) }
