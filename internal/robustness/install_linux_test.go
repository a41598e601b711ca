package robustness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/redeliver/redeliver/internal/testenv"
)

const (
	module = "github.com/redeliver/redeliver"
	nobody = 65534
)

// firstSteps does what the README tells a newcomer to, in an empty folder and with a bare environment.
func firstSteps(t *testing.T, redeliver string, as *syscall.Credential) {
	testenv.Program(t, "/usr/bin/python3")
	dir, err := os.MkdirTemp(home, "user-")
	check(t, err)
	if as != nil {
		check(t, os.Chown(dir, int(as.Uid), int(as.Gid)))
	}
	do := func(args ...string) *run {
		cmd := exec.Command(redeliver, args...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "REDELIVER_POSTGRES=local"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: as}
		return launch(t, cmd)
	}
	do("--version").expect(0, "redeliver version")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		do("completion", shell).expect(0, "__complete")
	}
	do("__complete", "so").expect(0, "soak")
	do("__complete", "demo", "ledger/").expect(0, "ledger/unguarded")
	do("demo", "ledger/unguarded", "ledger/guard-table", "--budget", "3m").expect(0, "2 of 2")
	do("init").expect(0)
	do("check", "--depth", "1", "--samples", "10", "--budget", "3m").expect(0, "PASS")
}

func TestABuiltBinaryAsAnotherUser(t *testing.T) {
	redeliver := binary(t)
	var as *syscall.Credential
	if os.Geteuid() == 0 {
		as = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	firstSteps(t, redeliver, as)
}

const firstTest = `package mine

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"` + module + `/harness"
	"` + module + `/targets/inproc"
)

type visit struct{ ID string }

func TestVisits(t *testing.T) {
	harness.Check(t, harness.Config[visit]{
		Schema: "CREATE TABLE visits (id text)", Events: []visit{{"a"}},
		Target: inproc.Pgx(func(ctx context.Context, db *pgxpool.Pool, v visit) error {
			_, err := db.Exec(ctx, "INSERT INTO visits VALUES ($1)", v.ID)
			return err
		}),
	})
}
`

// The checkout, as it now is, becomes a repository that git fetches in place of the published one.
func TestInstalledFromGit(t *testing.T) {
	binary(t)
	work, checkout := t.TempDir(), "../.."
	repository := filepath.Join(work, "repository")
	setting := func(name string) string {
		value, err := exec.Command("go", "env", name).Output()
		check(t, err)
		return strings.TrimSpace(string(value))
	}
	// A module cache of its own keeps the made-up version out of the real one, which still serves the rest.
	env := append(os.Environ(), "GOMODCACHE="+filepath.Join(work, "modules"), "GOFLAGS=-modcacherw -trimpath", "GOBIN="+filepath.Join(work, "bin"),
		"GOPROXY=file://"+setting("GOMODCACHE")+"/cache/download,"+setting("GOPROXY"), "GONOPROXY="+module, "GOSUMDB=off", "GOWORK=off",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"GIT_CONFIG_KEY_1=safe.directory", "GIT_CONFIG_VALUE_1=*", "REDELIVER_POSTGRES=local")
	do := func(dir string, args ...string) *run {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env = dir, env
		return launch(t, cmd)
	}
	git := func(args ...string) {
		do(checkout, append([]string{"git", "--git-dir", repository, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...).expect(0)
	}
	do(work, "git", "init", "--bare", repository).expect(0)
	git("add", ".")
	git("commit", "--no-gpg-sign", "--message", "All")
	git("tag", "v0.0.1")

	do(work, "go", "install", module+"/cmd/redeliver@v0.0.1").expect(0)
	redeliver := filepath.Join(work, "bin", "redeliver")
	do(work, redeliver, "--version").expect(0, "v0.0.1")
	firstSteps(t, redeliver, nil)

	mine := t.TempDir()
	write(t, filepath.Join(mine, "go.mod"), "module example.com/mine\n\nrequire "+module+" v0.0.1\n")
	write(t, filepath.Join(mine, "visits_test.go"), firstTest)
	do(mine, "go", "test", "-mod=mod", ".").expect(1, "exactly-once: duplicated")
}
