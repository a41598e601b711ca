//go:build unix

package postgres

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	embedded "github.com/fergusstrange/embedded-postgres/v2"

	"github.com/redeliver/redeliver/internal/loopback"
	"github.com/redeliver/redeliver/internal/scratch"
)

func TestLocal(t *testing.T) {
	t.Setenv("PGOPTIONS", "-c no_such_setting=1") // meant for the user's other servers
	s := opened(t, Open, "local")
	t.Setenv("PGOPTIONS", "")
	if got := ask(t, s.URL(), "SHOW listen_addresses"); got != "127.0.0.1" {
		t.Errorf("listens on %s", got)
	}
	if got, want := ask(t, s.URL(), "SHOW server_version_num"), version(t.Context(), needBinaries(t)); got != fmt.Sprint(want) {
		t.Errorf("version %s stood in for the preferred %d", got, want)
	}
	data := ask(t, s.URL(), "SHOW data_directory")
	checkOwned(t, s, "local")
	if !gone(data) {
		t.Errorf("%s was left behind", data)
	}
}

func TestCrash(t *testing.T) {
	t.Parallel()
	checkCrash(t, opened(t, OpenDurable, "local"))
}

func TestSharedStartsOneServer(t *testing.T) {
	first, second := opened(t, Shared, "local"), opened(t, Shared, "local")
	mine, theirs := must(first.Create(t.Context(), nil))(t), must(second.Create(t.Context(), nil))(t)
	first.Close()
	if second.has(t, mine.Name()) || !second.has(t, theirs.Name()) {
		t.Error("Close did not drop exactly its own databases")
	}
	second.Close()
	if third := opened(t, Shared, "local"); third.URL() != first.URL() || second.URL() != first.URL() {
		t.Error("a second server was started")
	}
}

// TestAKilledRunLeavesNothing runs as an ordinary user even where the other tests run as root.
func TestAKilledRunLeavesNothing(t *testing.T) {
	if os.Getenv("POSTGRES_TEST_VICTIM") != "" {
		s := opened(t, Shared, "local")
		fmt.Println(s.URL(), ask(t, s.URL(), "SHOW data_directory"))
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	t.Parallel()
	needBinaries(t)
	dir := must(scratch.New())(t)
	t.Cleanup(func() { must(0, dir.Remove())(t) })
	cmd := exec.Command(filepath.Join(dir.Path, "victim"), "-test.run=^TestAKilledRunLeavesNothing$")
	if out, err := exec.Command("cp", must(os.Executable())(t), cmd.Path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if os.Geteuid() == 0 {
		must(0, dir.Give(nobody, nobody))(t)
	}
	cmd.Dir, cmd.Env, cmd.SysProcAttr = dir.Path, append(os.Environ(), "POSTGRES_TEST_VICTIM=1"), unprivileged()
	must(cmd.StdinPipe())(t)
	out := bufio.NewReader(must(cmd.StdoutPipe())(t))
	must(0, cmd.Start())(t)
	line, _ := out.ReadString('\n')
	url, data, _ := strings.Cut(strings.TrimSpace(line), " ")
	if !isURL(url) {
		rest, _ := out.ReadString(0)
		t.Fatal(line, rest)
	}
	conn := dial(t, url)
	// The file's seventh line is the key and the id of the server's System V segment.
	segment := strings.Fields(strings.Split(string(must(os.ReadFile(filepath.Join(data, "postmaster.pid")))(t)), "\n")[6])

	must(0, cmd.Process.Signal(syscall.SIGKILL))(t)
	_ = cmd.Wait()
	eventually(t, "the server's end", func() bool { return conn.Ping(t.Context()) != nil && gone(filepath.Dir(data)) })
	segments, _ := os.ReadFile("/proc/sysvipc/shm")
	if strings.Contains(strings.Join(strings.Fields(string(segments)), " "), strings.Join(segment, " ")) {
		t.Errorf("shared memory segment %v was left behind", segment)
	}
}

func TestBadSpecsKeepThePasswordOut(t *testing.T) {
	closed := must(loopback.FreePort())(t)
	for spec, want := range map[string]string{
		"mysql://u:hunter2@127.0.0.1/d":                          "take a postgres:// URL",
		"postgres://u:hunter2@127.0.0.1:port/d":                  "cannot parse",
		fmt.Sprintf("postgres://u:hunter2@127.0.0.1:%d", closed): "connect to PostgreSQL",
	} {
		_, err := Open(t.Context(), spec)
		if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("the password is in %v", err)
		}
	}
	_, err := OpenDurable(t.Context(), fmt.Sprintf("postgres://127.0.0.1:%d", closed))
	wantError(t, err, "not a URL")
}

func TestACancelledOpenReturnsTheCause(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Open(ctx, "local"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestPathComesFirstAndThenTheNewest(t *testing.T) {
	root := must(filepath.EvalSymlinks(t.TempDir()))(t)
	for dir, version := range map[string]string{"path": "14.2", "a": "15.9", "b": "15.10 (Debian 15.10-1)", "c": "9.6.24", "d": "18beta1", "client": ""} {
		must(0, os.Mkdir(filepath.Join(root, dir), 0o755))(t)
		must(0, os.WriteFile(filepath.Join(root, dir, "initdb"), nil, 0o755))(t)
		if version != "" {
			must(0, os.WriteFile(filepath.Join(root, dir, "postgres"), []byte("#!/bin/sh\necho 'postgres (PostgreSQL) "+version+"'"), 0o755))(t)
		}
	}
	t.Setenv("PATH", root+"/client:"+root+"/path")
	got := installations(t.Context(), []string{root + "/*"})
	if want := []string{root + "/path", root + "/d", root + "/b", root + "/a"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// The library pins each bundle's checksum, so a mirror made here can only be refused.
func TestEmbeddedRefusesATamperedDownload(t *testing.T) {
	asked := make(chan string, 10)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.URL.Path
		fmt.Fprint(w, "not the bundle")
	}))
	defer mirror.Close()
	t.Setenv("REDELIVER_POSTGRES_MIRROR", mirror.URL)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("REDELIVER_POSTGRES", "embedded")

	_, err := Open(t.Context(), "")
	wantError(t, err, "embedded: ", "SHA-256 mismatch", "apt install postgresql", "REDELIVER_POSTGRES")
	if len(asked) == 0 || !strings.HasPrefix(<-asked, "/"+string(embedded.V18)+"/postgresql-") {
		t.Error("the mirror was not asked for the bundle")
	}
}

func TestEmbeddedRunsABundleFromAPrivateCache(t *testing.T) {
	t.Parallel()
	bin, home := needBinaries(t), t.TempDir()
	must(0, errors.Join(os.Chmod(home, 0o700), os.Mkdir(home+"/bin", 0o700)))(t)
	for _, name := range []string{"postgres", "initdb", "pg_ctl", "psql", "createdb"} {
		must(0, os.WriteFile(filepath.Join(home, "bin", name), fmt.Appendf(nil, "#!/bin/sh\nexec '%s/%s' \"$@\"", bin, name), 0o700))(t)
	}
	c := must(startBundle(t.Context(), embedded.LocalProvider(home), false))(t)
	c.way, c.private = "embedded", true
	checkOwned(t, must(connect(t.Context(), c))(t), "embedded")
}
