package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/harness/bench/guard"
	"github.com/redeliver/redeliver/internal/scratch"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/inproc"
)

func deposits(n int) (list []guard.Deposit) {
	for i := range n {
		list = append(list, guard.Deposit{ID: fmt.Sprint("e", i), Account: i / 2 % 2, Amount: 1 + i})
	}
	return list
}

// config checks the guard consumer, in process if target is nil.
func config(target targets.Target) harness.Config[guard.Deposit] {
	if target == nil {
		target = inproc.Pgx(guard.Handle)
	}
	return harness.Config[guard.Deposit]{
		Target: target, Schema: guard.Schema, Rows: guard.Rows, Events: deposits(3), Rules: harness.Rules{Watch: 50 * time.Millisecond},
	}
}

// buildGuard returns the guard consumer as a program, and a function that removes it.
func (b *bench) buildGuard() (program string, remove func()) {
	dir := must(scratch.New())
	program = filepath.Join(dir.Path, "guard.exe") // Windows needs the ending
	build := exec.CommandContext(b.ctx, "go", "build", "-o", program, "github.com/redeliver/redeliver/harness/bench/guard/serve")
	build.Stderr = os.Stderr
	check(build.Run())
	return program, func() { check(dir.Remove()) }
}
