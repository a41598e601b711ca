// Package testenv decides which of the project's own tests run on this machine.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Missing skips a test for want of an optional service. Under CI=true it fails instead.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Program returns the path of an optional program that the test needs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s is not installed", name)
	}
	return path
}

// Slow leaves a test out of the quick suite. REDELIVER_SLOW=1 brings it in.
func Slow(t testing.TB) {
	t.Helper()
	if os.Getenv("REDELIVER_SLOW") != "1" {
		t.Skip("slow: set REDELIVER_SLOW=1 to run it")
	}
}
