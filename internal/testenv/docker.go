package testenv

import (
	"os"
	"testing"
)

// Docker leaves out a test that needs a Docker engine and images. REDELIVER_DOCKER=1
// brings it in; .ci/docker sets that for the tests whose names begin with TestDocker.
func Docker(t testing.TB) {
	t.Helper()
	if os.Getenv("REDELIVER_DOCKER") != "1" {
		t.Skip("needs a Docker engine: run .ci/docker, or set REDELIVER_DOCKER=1")
	}
}
