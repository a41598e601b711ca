package robustness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
)

// patience bounds every wait. Nothing that works comes near it.
const patience = 8 * time.Minute

// home holds the built command. Any user can read it.
var home string

func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 3 && os.Args[1] == "consume":
		consume(os.Args[2])
	case len(os.Args) == 2 && os.Args[1] == "panic":
		panicMidRun()
	default:
		home, _ = os.MkdirTemp("", "redeliver-robustness-")
		defer os.RemoveAll(home)
		m.Run()
	}
}

var build = sync.OnceValues(func() ([]byte, error) {
	if err := os.Chmod(home, 0o755); err != nil {
		return nil, err
	}
	return exec.Command("go", "build", "-o", home, "../../cmd/redeliver").CombinedOutput()
})

// binary returns the built command, and makes the test a slow and parallel one.
func binary(t *testing.T) string {
	t.Helper()
	testenv.Slow(t)
	t.Parallel()
	if output, err := build(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(home, "redeliver")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.WriteFile(path, []byte(content), 0o644))
}

// project makes a folder in which redeliver.yaml names a consumer with that vice.
func project(t *testing.T, vice string, more ...string) string {
	t.Helper()
	dir := t.TempDir()
	self, err := os.Executable()
	check(t, err)
	write(t, filepath.Join(dir, "schema.sql"), schema)
	write(t, filepath.Join(dir, "events.jsonl"), events)
	write(t, filepath.Join(dir, "redeliver.yaml"), fmt.Sprintf(
		"schema: schema.sql\nevents: events.jsonl\nwatch: 50ms\nconsumer:\n  command: [%q, consume, %s]\n%s\n", self, vice, strings.Join(more, "\n")))
	return dir
}

// A run is a process of the test's.
type run struct {
	*testing.T
	cmd    *exec.Cmd
	output strings.Builder
	done   chan struct{}
}

func start(t *testing.T, dir string, args ...string) *run {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "REDELIVER_POSTGRES=local")
	return launch(t, cmd)
}

func launch(t *testing.T, cmd *exec.Cmd) *run {
	t.Helper()
	r := &run{T: t, cmd: cmd, done: make(chan struct{})}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setpgid, cmd.WaitDelay = &r.output, &r.output, true, time.Second
	check(t, cmd.Start())
	go func() { _ = cmd.Wait(); close(r.done) }()
	t.Cleanup(func() { _ = cmd.Process.Kill(); <-r.done })
	return r
}

// signal goes to the process group, as a terminal's does.
func (r *run) signal(s syscall.Signal) { check(r.T, syscall.Kill(-r.cmd.Process.Pid, s)) }

// expect waits for an exit status, which is -1 after a fatal signal, and for words in the output.
func (r *run) expect(status int, words ...string) {
	r.Helper()
	select {
	case <-r.done:
	case <-time.After(patience):
		r.signal(syscall.SIGQUIT) // it shows where it hangs
		<-r.done
	}
	text := strings.Join(strings.Fields(r.output.String()), " ")
	if got := r.cmd.ProcessState.ExitCode(); got != status || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(text, w) }) {
		r.Fatalf("%s: exit status %d, want %d and %q:\n%.20000s", r.cmd, got, status, words, &r.output)
	}
}

// await waits, while the process runs, until something holds.
func (r *run) await(what string, holds func() bool) {
	r.Helper()
	eventually(r.T, what, func() bool {
		select {
		case <-r.done:
			r.Fatalf("it ended before %s:\n%s", what, &r.output)
		default:
		}
		return holds()
	})
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// report waits for a report in the folder "out" that is good enough.
func (r *run) report(what string, enough func(models.Result) bool) (result models.Result) {
	r.Helper()
	r.await(what, func() bool {
		var err error
		result, err = reports.Read(filepath.Join(r.cmd.Dir, "out"))
		return err == nil && enough(result)
	})
	return result
}

// A family is processes by their command lines. Each is known by its id and its time of birth.
type family map[*process.Process]string

// family returns the run's descendants, and the orphans that its consumers have noted.
func (r *run) family() family {
	children := map[int32][]*process.Process{}
	all, _ := process.Processes()
	noted, _ := os.ReadFile(filepath.Join(r.cmd.Dir, "grandchildren"))
	root, orphans := int32(r.cmd.Process.Pid), strings.Fields(string(noted))
	for _, p := range all {
		parent, _ := p.Ppid()
		if cwd, _ := p.Cwd(); cwd == r.cmd.Dir && slices.Contains(orphans, strconv.Itoa(int(p.Pid))) {
			parent = root
		}
		children[parent] = append(children[parent], p)
	}
	found := family{}
	for queue := children[root]; len(queue) > 0; queue = append(queue[1:], children[queue[0].Pid]...) {
		found[queue[0]], _ = queue[0].Cmdline()
	}
	return found
}

// awaitFamily waits until the run has a descendant for each of the words.
func (r *run) awaitFamily(words ...string) (f family) {
	r.Helper()
	r.await(fmt.Sprint("it had started ", words), func() bool {
		f = r.family()
		return !slices.ContainsFunc(words, func(w string) bool { return f.find(w) == nil })
	})
	return f
}

func (f family) find(word string) *process.Process {
	for p, line := range f {
		if strings.Contains(line, word) {
			return p
		}
	}
	return nil
}

// postmaster is what only the command line of a server's first process has.
const postmaster = "postgres -D"

// dataDir returns the data folder of the family's Postgres.
func (f family) dataDir() string { return strings.Fields(f[f.find(postmaster)])[2] }

func (f family) awaitEnd(t *testing.T) {
	t.Helper()
	for p, line := range f {
		eventually(t, line+" had ended", func() bool {
			running, _ := p.IsRunning()
			status, _ := p.Status()
			return !running || slices.Contains(status, process.Zombie)
		})
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func needsRoot(t *testing.T, why string) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can " + why)
	}
}
