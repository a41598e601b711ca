package robustness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/redeliver/redeliver/models"
)

// endless is a check that does not end by itself.
func endless(redeliver string) []string {
	return []string{redeliver, "check", "--samples", "100000000", "--budget", "1h", "--workers", "2"}
}

// underWay waits until trials are running, and has seen that by their crashing a few instances.
func (r *run) underWay() (f family) {
	r.Helper()
	seen := map[int32]bool{}
	r.await("trials were running", func() bool {
		if f = r.family(); f.find("consume") != nil {
			seen[f.find("consume").Pid] = true
		}
		return len(seen) > 8
	})
	return f
}

func TestPostgresDiesInACheck(t *testing.T) {
	r := start(t, project(t, "none"), endless(binary(t))...)
	check(t, r.underWay().find(postmaster).SendSignal(syscall.SIGQUIT))
	r.expect(3, "Postgres stopped answering")
}

func TestASoakOutlivesItsPostgres(t *testing.T) {
	r := start(t, project(t, "none"), binary(t), "soak", "--out", "out", "--depth", "1", "--workers", "1", "--stream-events", "0")
	r.report("it was past the search", func(r models.Result) bool { return r.Samples > 0 })
	check(t, r.family().find(postmaster).SendSignal(syscall.SIGQUIT))
	troubled := r.report("it had noticed", func(r models.Result) bool { return len(r.Soak.Doubts) > 0 })
	r.report("it had gone on", func(r models.Result) bool { return r.Samples > troubled.Samples })
	r.signal(syscall.SIGINT)
	r.expect(3, "Postgres stopped answering")
}

// onSmallDisk runs a command for which /dev/shm, and so Postgres, is on a small disk of its own. fill takes all the room there.
func onSmallDisk(t *testing.T, dir string, args ...string) (r *run, fill func()) {
	t.Helper()
	needsRoot(t, "mount a disk")
	cmd := exec.Command("sh", append([]string{"-c", `mount -t tmpfs -o size=200m tmpfs /dev/shm && exec "$@"`, "sh"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "TMPDIR=/dev/shm")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	r = launch(t, cmd)
	return r, func() {
		filler, err := os.OpenFile(fmt.Sprintf("/proc/%d/root/dev/shm/filler", cmd.Process.Pid), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		check(t, err)
		defer filler.Close()
		for i, block := 0, bytes.Repeat([]byte{1}, 1<<20); err == nil && i <= 200; i++ {
			_, err = filler.Write(block)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("the disk did not fill: %v", err)
		}
	}
}

func TestPostgresRunsOutOfDisk(t *testing.T) {
	r, fill := onSmallDisk(t, project(t, "none"), append(endless(binary(t)), "--postgres", "local")...)
	r.underWay()
	fill()
	r.expect(3, "No space left")
}

func TestTheReportsDiskIsFull(t *testing.T) {
	redeliver := binary(t)
	needsRoot(t, "mount a disk")
	dir := project(t, "repeats")
	out := filepath.Join(dir, "out")
	check(t, errors.Join(os.Mkdir(out, 0o755), syscall.Mount("tmpfs", out, "tmpfs", 0, "size=4k")))
	t.Cleanup(func() { check(t, syscall.Unmount(out, syscall.MNT_DETACH)) })
	write(t, filepath.Join(out, "filler"), "full")

	// The story is not lost with the files.
	start(t, dir, redeliver, "check", "--out", "out").expect(2, "duplicated", "no space left")
	start(t, dir, redeliver, "soak", "--out", "out", "--duration", "30s", "--workers", "1").expect(2, "duplicated", "no space left")
	if left, _ := os.ReadDir(out); len(left) > 2 {
		t.Errorf("beside the filler and the lock there are torn files: %v", left)
	}
}

func TestUnrulyConsumers(t *testing.T) {
	redeliver := binary(t)
	for vice, cause := range map[string]string{
		"hangs":              "no answer within",
		"floods-lines":       "no answer within",
		"floods-one-line":    "never acked",
		"daemonizes":         "never acked",
		"hoards-connections": "give it a smaller pool",
	} {
		t.Run(vice, func(t *testing.T) {
			t.Parallel()
			limits := "  start_timeout: 3s\n  timeout: 3s"
			if vice == "hoards-connections" {
				limits = "  timeout: 60s"
			}
			r := start(t, project(t, vice, limits), redeliver, "check")
			r.expect(3, cause)
			r.family().awaitEnd(t)
			if peak := r.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10; peak > 400 || r.output.Len() > 64<<10 {
				t.Errorf("it took %d MiB and printed %d bytes", peak, r.output.Len())
			}
		})
	}
}
