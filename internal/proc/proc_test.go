//go:build linux

package proc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// brood prints the ids of four processes: itself, a child, a child with a
// session and an environment of its own, and an orphan with its own session.
const brood = `echo $$
sleep 300 & echo $!
setsid env -i sh -c 'echo $$; exec sleep 300' &
(setsid sh -c 'echo $$; exec sleep 300' &)
wait`

// orphanage is brood without the one that only its parent can identify.
const orphanage = `echo $$
sleep 300 & echo $!
(setsid sh -c 'echo $$; exec sleep 300' &)
`

func pipeFrom(t *testing.T, cmd *exec.Cmd) io.Reader {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	cmd.Stdout = w
	return r
}

func readPIDs(t *testing.T, r io.Reader, n int) []int {
	t.Helper()
	pids := make([]int, n)
	for i := range pids {
		if _, err := fmt.Fscan(r, &pids[i]); err != nil {
			t.Fatal(err)
		}
	}
	return pids
}

func mustStart(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p, err := Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func alive(pid int) bool {
	stat := string(read(pid, "stat"))
	return stat != "" && !strings.Contains(stat, ") Z ")
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func awaitDeath(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		eventually(t, fmt.Sprint("the death of ", pid), func() bool { return !alive(pid) })
	}
}

func TestKillTakesEveryDescendantAndNoOther(t *testing.T) {
	cmd := exec.Command("sh", "-c", brood)
	out := pipeFrom(t, cmd)
	p := mustStart(t, cmd)
	pids := readPIDs(t, out, 4)
	other := exec.Command("sleep", "300")
	mustStart(t, other)

	if p.Err() != nil {
		t.Errorf("Err of a running process = %v", p.Err())
	}
	p.Kill()
	awaitDeath(t, pids)
	if p.Err() == nil {
		t.Error("a killed process has no error")
	}
	if stat := string(read(other.Process.Pid, "stat")); !alive(other.Process.Pid) || strings.Contains(stat, ") T ") {
		t.Errorf("a younger process of another tree was hit: %s", stat)
	}
}

func TestExitTakesWhatWasLeftRunning(t *testing.T) {
	cmd := exec.Command("sh", "-c", orphanage+"read x; exit 3")
	out := pipeFrom(t, cmd)
	in, _ := cmd.StdinPipe()
	p := mustStart(t, cmd)
	pids := readPIDs(t, out, 3)
	in.Close()
	<-p.Done()
	if exit, ok := errors.AsType[*exec.ExitError](p.Err()); !ok || exit.ExitCode() != 3 {
		t.Errorf("Err = %v, want exit status 3", p.Err())
	}
	awaitDeath(t, pids)
}

func TestStartReportsAMissingProgram(t *testing.T) {
	if _, err := Start(exec.Command("redeliver-no-such-program")); !errors.Is(err, exec.ErrNotFound) {
		t.Fatalf("got %v", err)
	}
}

// parent is the process whose end TestNothingOutlivesUs brings about.
func parent(t *testing.T, dir string) {
	RemoveAtExit(filepath.Join(dir, "doomed $x *"))
	RemoveAtExit(filepath.Join(dir, "kept"))()
	server := exec.Command("sh", "-c", `trap 'touch "$0/quit"; exit' QUIT; echo $$; while :; do sleep 0.01; done`, dir)
	out := pipeFrom(t, server)
	p, _ := Start(server)
	p.Quittable()
	pids := readPIDs(t, out, 1)
	cmd := exec.Command("sh", "-c", orphanage+"wait")
	out = pipeFrom(t, cmd)
	_, _ = Start(cmd)
	for _, pid := range append(pids, readPIDs(t, out, 3)...) {
		fmt.Println(pid)
	}
	if line, _ := bufio.NewReader(os.Stdin).ReadString('\n'); line == "panic\n" {
		panic("as asked")
	}
}

func TestNothingOutlivesUs(t *testing.T) {
	if dir := os.Getenv("PROC_TEST_PARENT"); dir != "" {
		parent(t, dir)
		return
	}
	for name, signal := range map[string]syscall.Signal{"exit": 0, "panic": 0, "Ctrl-C": syscall.SIGINT, "SIGKILL": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			doomed, kept := filepath.Join(dir, "doomed $x *"), filepath.Join(dir, "kept")
			if err := errors.Join(os.Mkdir(doomed, 0o700), os.Mkdir(kept, 0o700)); err != nil {
				t.Fatal(err)
			}
			cmd := exec.Command(os.Args[0], "-test.run=^TestNothingOutlivesUs$")
			cmd.Env = append(os.Environ(), "PROC_TEST_PARENT="+dir)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			out := pipeFrom(t, cmd)
			in, _ := cmd.StdinPipe()
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			pids := readPIDs(t, out, 4)
			if signal != 0 {
				_ = syscall.Kill(-cmd.Process.Pid, signal) // the whole group, as a terminal does
			}
			fmt.Fprintln(in, name) // also ends a parent that inherited an ignored SIGINT
			_ = cmd.Wait()

			awaitDeath(t, pids)
			eventually(t, "the directory's removal", func() bool { _, err := os.Stat(doomed); return err != nil })
			if _, err := os.Stat(kept); err != nil {
				t.Errorf("a cancelled removal was done: %v", err)
			}
			if _, err := os.Stat(filepath.Join(dir, "quit")); err != nil {
				t.Errorf("the server was not asked to quit: %v", err)
			}
		})
	}
}

func TestTailKeepsTheEnd(t *testing.T) {
	var tail Tail
	for range 3 {
		fmt.Fprint(&tail, strings.Repeat("x", 2*tailSize))
	}
	fmt.Fprint(&tail, "end")
	if got := tail.String(); len(got) != tailSize || !strings.HasSuffix(got, "xend") {
		t.Errorf("kept %d bytes, ending in %q", len(got), got[len(got)-4:])
	}
}

func BenchmarkStartAndKill(b *testing.B) {
	for b.Loop() {
		mustStart(b, exec.Command("sleep", "300")).Kill()
	}
}
