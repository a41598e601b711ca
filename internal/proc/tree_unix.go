//go:build unix

package proc

import (
	"crypto/rand"
	"os/exec"
	"strconv"
	"syscall"
)

// A tree is a process group, and where they can be found, the descendants that left it.
type tree struct {
	pid int
	// mark is an environment entry that only this tree has.
	mark    string
	cancels []func()
}

func startTree(cmd *exec.Cmd) (*tree, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid // a new session is a new group too
	t := &tree{mark: theWatchdog().variable + "=" + rand.Text()}
	cmd.Env = append(cmd.Environ(), t.mark)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	t.pid = cmd.Process.Pid
	t.tell("group")
	return t, nil
}

func (t *tree) tell(kind string) { t.cancels = append(t.cancels, atExit(kind, strconv.Itoa(t.pid))) }

func (t *tree) quitAtExit() { t.tell("quit") }

func (t *tree) quit() { _ = syscall.Kill(t.pid, syscall.SIGQUIT) }

func (t *tree) kill() {
	for _, pid := range append(t.freeze(), -t.pid) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may be gone already
	}
	for _, cancel := range t.cancels {
		cancel()
	}
}
