// Package queues_test runs the examples as a user does, through the command.
package queues_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
)

// An example passes, or else fails with a violation of its kind.
type example struct {
	file, kind string
	// more checks the rest of the story.
	more func(t *testing.T, run runner, v models.Violation, replay string)
}

func TestExamples(t *testing.T) {
	testenv.Slow(t)
	run := runner(filepath.Join(t.TempDir(), "redeliver.exe"))
	must(t, ".", "go", "build", "-o", string(run), "../../cmd/redeliver")
	must(t, "go", "go", "build", "-o", "bin/", "./...")

	for _, e := range []example{
		{file: "rabbitmq/correct"},
		{file: "rabbitmq/no-guard", kind: models.Duplicated},
		{file: "rabbitmq/auto-ack", kind: models.Lost},
		{file: "go/nats/correct"},
		{file: "go/nats/no-guard", kind: models.Duplicated},
		{file: "go/nats/ack-first", kind: models.Lost},
		{file: "go/kafka/correct"},
		{file: "go/kafka/no-guard", kind: models.Duplicated},
		{file: "go/kafka/commit-first", kind: models.Lost},
		{file: "go/kafka/skip-errors", kind: models.Lost},
		{file: "go/river/fenced"},
		{file: "go/river/unfenced", kind: models.Duplicated},
		{file: "pgboss/guarded"},
		{file: "pgboss/plain", kind: models.Duplicated},
		{file: "go/libpq/transaction"},
		{file: "go/libpq/autocommit", kind: models.Duplicated, more: onlyAfterACleanClose},
	} {
		t.Run(e.file, func(t *testing.T) {
			t.Parallel()
			needs(t, e.file)
			e.check(t, run)
		})
	}
}

func (e example) check(t *testing.T, run runner) {
	out, status := t.TempDir(), 0
	if e.kind != "" {
		status = 1
	}
	output := run.expect(t, status, "check", e.file+".yaml", "--out", out, "--depth", "1", "--samples", "0", "--budget", "5m")
	if e.kind == "" {
		return
	}
	var result models.Result
	if err := json.Unmarshal(read(t, filepath.Join(out, "report.json")), &result); err != nil {
		t.Fatal(err)
	}
	i := slices.IndexFunc(result.Violations, func(v models.Violation) bool { return v.Property == models.ExactlyOnce && v.Kind == e.kind })
	if i < 0 {
		t.Fatalf("nothing was %s:\n%s", e.kind, output)
	}
	replay := filepath.Join(out, result.Violations[i].Replay)
	run.expect(t, 1, "replay", replay)
	if e.more != nil {
		e.more(t, run, result.Violations[i], replay)
	}
}

func onlyAfterACleanClose(t *testing.T, run runner, v models.Violation, replay string) {
	plan := read(t, replay)
	reset := bytes.Replace(plan, []byte(`"`+models.Close+`"`), []byte(`"`+models.Reset+`"`), 1)
	if v.Deliveries != 1 || !slices.Equal(v.Faults, []models.FaultKind{models.CutAfter}) || bytes.Equal(plan, reset) {
		t.Fatalf("the story is not one delivery with one clean close:\n%s", plan)
	}
	if err := os.WriteFile(replay, reset, 0o600); err != nil {
		t.Fatal(err)
	}
	run.expect(t, 0, "replay", replay)
}

func needs(t *testing.T, file string) {
	switch {
	case strings.HasPrefix(file, "rabbitmq/"):
		testenv.Program(t, "epmd")
		if exec.CommandContext(t.Context(), "/usr/bin/python3", "-c", "import pika, psycopg2").Run() != nil {
			testenv.Missing(t, "/usr/bin/python3 needs pika and psycopg2")
		}
	case strings.HasPrefix(file, "pgboss/"):
		testenv.Program(t, "node")
		if _, err := os.Stat("pgboss/node_modules"); err != nil {
			testenv.Missing(t, "run npm ci in pgboss")
		}
	}
}

// A runner is the path of the redeliver command.
type runner string

func (r runner) expect(t *testing.T, status int, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), string(r), args...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%s: %v, want exit status %d:\n%s", args[0], err, status, output)
	}
	return output
}

func must(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}
