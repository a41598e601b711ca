package robustness

import (
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
)

// leavesNothing checks that the family has ended, with whatever joined it later, and that its data is gone.
func (r *run) leavesNothing(f family) {
	r.Helper()
	maps.Copy(f, r.family())
	f.awaitEnd(r.T)
	eventually(r.T, "the data had been removed", func() bool { return !exists(f.dataDir()) })
}

func TestNothingIsLeft(t *testing.T) {
	redeliver := binary(t)
	testenv.Program(t, "redis-server")
	for name, c := range map[string]struct {
		signal syscall.Signal
		status int
	}{"normal end": {0, 0}, "Ctrl-C": {syscall.SIGINT, 3}, "SIGTERM": {syscall.SIGTERM, 3}, "hang-up": {syscall.SIGHUP, -1}, "SIGKILL": {syscall.SIGKILL, -1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := []string{redeliver, "soak", "--out", "out"}
			if c.signal == 0 {
				args = []string{redeliver, "check", "--out", "out", "--depth", "1", "--budget", "3m"}
			}
			r := start(t, project(t, "forks", "redis: true"), args...)
			f := r.awaitFamily(postmaster, "redis-server", "consume forks", "sleep 600")
			r.signal(c.signal)
			r.expect(c.status)
			r.leavesNothing(f)
			if _, err := reports.Read(filepath.Join(r.cmd.Dir, "out")); c.status >= 0 && err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAPanicLeavesNothing(t *testing.T) {
	binary(t)
	self, err := os.Executable()
	check(t, err)
	r := start(t, t.TempDir(), self, "panic")
	f := r.awaitFamily(postmaster, "consume forks", "sleep 600")
	write(t, filepath.Join(r.cmd.Dir, "panic"), "")
	r.expect(2, "panic: as asked")
	r.leavesNothing(f)
}

func TestAKillLeavesNoBroker(t *testing.T) {
	redeliver := binary(t)
	if !exists("/usr/lib/rabbitmq") {
		testenv.Missing(t, "RabbitMQ is not installed")
	}
	r := start(t, "../../examples/queues", "env", "-u", "REDELIVER_AMQP", redeliver, "soak", "rabbitmq/correct.yaml", "--out", t.TempDir())
	f := r.awaitFamily(postmaster, "beam", "consumer.py")
	r.signal(syscall.SIGKILL)
	r.expect(-1)
	r.leavesNothing(f)
}

// A machine that loses power, or a container that is stopped, takes the watchdog too.
func TestTheNextRunRemovesWhatWasLeftAndNotWhatIsInUse(t *testing.T) {
	redeliver := binary(t)
	live := start(t, project(t, "none"), redeliver, "soak", "--out", "out", "--workers", "1")
	dead := start(t, project(t, "none"), redeliver, "soak")
	inUse, left := live.awaitFamily(postmaster), dead.awaitFamily(postmaster, "consume")
	dead.signal(syscall.SIGSTOP)
	all := dead.family()
	for p, line := range all {
		if line == left[left.find(postmaster)] {
			_ = p.SendSignal(syscall.SIGQUIT) // which frees its shared memory
		} else {
			_ = p.Kill()
		}
	}
	all.awaitEnd(t)
	if !exists(left.dataDir()) {
		t.Fatal("nothing was left to remove")
	}
	dead.signal(syscall.SIGKILL)
	dead.expect(-1)

	start(t, project(t, "repeats"), redeliver, "check").expect(1, "duplicated")
	if exists(left.dataDir()) || !exists(inUse.dataDir()) {
		t.Errorf("the dead run's data exists: %t; the live run's: %t", exists(left.dataDir()), exists(inUse.dataDir()))
	}
	live.signal(syscall.SIGINT)
	live.expect(3, "no violation so far")
}

func TestAKilledSoakResumes(t *testing.T) {
	args := []string{binary(t), "soak", "--out", "out", "--workers", "1"}
	first := start(t, project(t, "none"), args...)
	before := first.report("it had saved a checkpoint", func(r models.Result) bool { return r.Trials > 0 })
	first.signal(syscall.SIGKILL)
	first.expect(-1)
	if before.Verdict != models.Inconclusive {
		t.Errorf("a checkpoint says %s", before.Verdict)
	}

	second := start(t, first.cmd.Dir, args...)
	second.awaitFamily("consume")
	second.signal(syscall.SIGTERM)
	second.expect(3, "resumed 1 time")
	after, err := reports.Read(filepath.Join(first.cmd.Dir, "out"))
	if check(t, err); after.Trials < before.Trials || after.Seconds <= before.Seconds || after.Soak.Behaviours < before.Soak.Behaviours {
		t.Errorf("%d trials in %.0f s were resumed as %d in %.0f s", before.Trials, before.Seconds, after.Trials, after.Seconds)
	}
}
