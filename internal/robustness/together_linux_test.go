package robustness

import (
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// several runs safe and broken consumers at once, and kills one more in their midst.
func several(t *testing.T, redeliver, server string) {
	args := []string{redeliver, "check", "--depth", "1", "--samples", "20", "--budget", "3m", "--workers", "2", "--postgres", server}
	victim := start(t, project(t, "none"), redeliver, "soak", "--workers", "1", "--postgres", server)
	safe, broken := start(t, project(t, "none"), args...), start(t, project(t, "repeats"), args...)
	victim.awaitFamily("consume")
	victim.signal(syscall.SIGKILL)
	victim.expect(-1)
	// This one clears up after the victim while the others are at work.
	start(t, project(t, "none"), args...).expect(0, "PASS")
	safe.expect(0, "PASS")
	broken.expect(1, "duplicated")
}

func TestSeveralRunsOnOneMachine(t *testing.T) { several(t, binary(t), "local") }

func TestSeveralRunsOnOneServer(t *testing.T) {
	redeliver := binary(t)
	// A run that waits for its consumer is the simplest way to a server that nobody else uses.
	host := start(t, project(t, "hangs", "  start_timeout: 1h", "  timeout: 1h"), redeliver, "check", "--budget", "1h")
	f := host.awaitFamily(postmaster, "consume")
	_, rest, _ := strings.Cut(f[f.find(postmaster)], " port=")
	server := "postgres://postgres@/postgres?port=" + strings.Fields(rest)[0] + "&host=" + strings.TrimSuffix(f.dataDir(), "/data")
	conn, err := pgx.Connect(t.Context(), server)
	check(t, err)
	defer conn.Close(t.Context())
	databases := func() (names string) {
		check(t, conn.QueryRow(t.Context(), "SELECT string_agg(datname, ' ' ORDER BY datname) FROM pg_database").Scan(&names))
		return names
	}

	before := databases()
	several(t, redeliver, server)
	start(t, project(t, "repeats"), redeliver, "check", "--postgres", server).expect(1)
	if after := databases(); after != before {
		t.Errorf("the server had %s, and has %s", before, after)
	}
}
