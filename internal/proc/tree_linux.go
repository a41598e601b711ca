package proc

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// awaitExit waits for the leader to exit and leaves it unreaped, so that its id
// still names this group and no other.
func (t *tree) awaitExit() bool {
	for {
		err := unix.Waitid(unix.P_PID, t.pid, &unix.Siginfo{}, unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			return err == nil
		}
	}
}

// freeze stops the tree, so that it can neither fork nor react to the first
// death, and returns its members. Parentage finds those that rewrote their
// environment, and the mark finds orphans.
func (t *tree) freeze() []int {
	_ = unix.Kill(-t.pid, unix.SIGSTOP)
	members := []int{t.pid}
	for grew := true; grew; {
		grew = false
		for _, pid := range startedAfter(t.pid) {
			if slices.Contains(members, pid) {
				continue
			}
			stat := status(pid)
			parent, group := field(stat, 1), field(stat, 2)
			if group == t.pid || slices.Contains(members, parent) || bytes.Contains(environment(pid), []byte(t.mark)) {
				_ = unix.Kill(pid, unix.SIGSTOP)
				members = append(members, pid)
				grew = true
			}
		}
	}
	return members
}

// startedAfter lists the processes that may be younger than pid. Leaving out
// the rest keeps a kill cheap on a busy machine.
func startedAfter(pid int) (pids []int) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	load, _ := os.ReadFile("/proc/loadavg") // ends with the last id given out
	wrapped := field(load, 4) < pid
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil && (wrapped || n > pid) {
			pids = append(pids, n)
		}
	}
	return pids
}

// status returns the fields of a process's stat file that follow its name, which may hold spaces.
func status(pid int) []byte {
	stat := read(pid, "stat")
	return stat[bytes.LastIndexByte(stat, ')')+1:]
}

// environment waits for a process that is in the middle of an exec, when it seems to have none.
func environment(pid int) []byte {
	for range 200 {
		env, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
		if len(env) > 0 || err != nil {
			return env
		}
		stat := status(pid)
		if memory, start, end := field(stat, 20), field(stat, 47), field(stat, 48); memory == 0 || start == end && end != 0 {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return nil
}

// read returns nothing for a process that is gone or is another user's.
func read(pid int, file string) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file)
	return data
}

func field(line []byte, i int) (n int) {
	if fields := bytes.Fields(line); i < len(fields) {
		n, _ = strconv.Atoi(string(fields[i]))
	}
	return n
}
