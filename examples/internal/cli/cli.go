// Package cli lets the examples' tests run the command as a user does.
package cli

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
)

// Expect runs a command, requires its exit status and returns its output.
func Expect(t *testing.T, status int, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%v: %v, want exit status %d:\n%s", command, err, status, output)
	}
	return string(output)
}

// Needs leaves the test out unless a command that probes for a dependency succeeds.
func Needs(t *testing.T, probe ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), probe[0], probe[1:]...).CombinedOutput(); err != nil {
		testenv.Missing(t, "%v: %v\n%s", probe, err, output)
	}
}

// Python is a probe for modules of the system's Python.
func Python(modules string) []string { return []string{"/usr/bin/python3", "-c", "import " + modules} }

// Node is a probe for the packages of a folder.
func Node(dir string) []string { return []string{"npm", "ls", "--prefix", dir} }

// Redeliver is the path of the built command.
type Redeliver string

// Build builds the command for one test.
func Build(t *testing.T) Redeliver {
	t.Helper()
	path := filepath.Join(t.TempDir(), "redeliver.exe")
	Expect(t, 0, "go", "build", "-o", path, "github.com/redeliver/redeliver/cmd/redeliver")
	return Redeliver(path)
}

// Passes requires that a configuration passes at depth 1.
func (r Redeliver) Passes(t *testing.T, config string) {
	t.Helper()
	r.check(t, 0, config)
}

// Fails requires an exactly-once violation of a kind, whose replay fails again. It returns the replay file.
func (r Redeliver) Fails(t *testing.T, config, kind string) string {
	t.Helper()
	out, output := r.check(t, 1, config)
	var result models.Result
	report, err := os.ReadFile(filepath.Join(out, "report.json"))
	if err == nil {
		err = json.Unmarshal(report, &result)
	}
	if err != nil {
		t.Fatal(err)
	}
	i := slices.IndexFunc(result.Violations, func(v models.Violation) bool { return v.Property == models.ExactlyOnce && v.Kind == kind })
	if i < 0 {
		t.Fatalf("no violation is of kind %s:\n%s", kind, output)
	}
	replay := filepath.Join(out, result.Violations[i].Replay)
	Expect(t, 1, string(r), "replay", replay)
	return replay
}

func (r Redeliver) check(t *testing.T, status int, config string) (out, output string) {
	t.Helper()
	out = t.TempDir()
	return out, Expect(t, status, string(r), "check", config, "--out", out, "--depth", "1", "--samples", "0", "--budget", "5m")
}
