//go:build unix

package proc

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

//go:embed watchdog.sh
var watchdogScript string

// A watchdog is a shell that cleans up when its input ends, which the kernel
// sees to however this process dies. It is not a copy of this executable, since
// that would run the init functions of a user's tests again.
type watchdog struct {
	// variable is in the environment of every descendant.
	variable string
	input    io.Writer
}

// theWatchdog starts the process's one watchdog. Where there is no shell,
// children are still killed on request, but not after a sudden death.
var theWatchdog = sync.OnceValue(func() watchdog {
	w := watchdog{variable: "REDELIVER_TREE_" + rand.Text()[:12], input: io.Discard}
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "redeliver-watchdog", w.variable)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of Ctrl-C
	if input, err := cmd.StdinPipe(); err == nil && cmd.Start() == nil {
		w.input = input
	}
	return w
})

func atExit(kind, what string) (cancel func()) {
	if strings.Contains(what, "\n") {
		return func() {} // the watchdog would read it as the name of something else
	}
	send := func(sign string) { _, _ = fmt.Fprintf(theWatchdog().input, "%s%s:%s\n", sign, kind, what) }
	send("+")
	return sync.OnceFunc(func() { send("-") })
}
