//go:build unix

package scratch

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func mustMake(t *testing.T, base string) *Dir {
	t.Helper()
	d, err := newIn(base)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Remove() })
	return d
}

func exists(path string) bool { _, err := os.Stat(path); return err == nil }

func TestADirIsPrivateAndGoesWithoutATrace(t *testing.T) {
	base := t.TempDir()
	d := mustMake(t, base)
	if info, err := os.Stat(d.Path); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("stat = %v, %v", info, err)
	}
	if err := d.Remove(); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(base); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestTheNextRunRemovesOnlyWhatADeadRunLeft(t *testing.T) {
	base, elsewhere := t.TempDir(), t.TempDir()
	live, dead, foreign := mustMake(t, base), mustMake(t, base), mustMake(t, base)
	dead.lock.Close() // as the kernel does when a process dies
	if os.Chown(filepath.Dir(foreign.Path), os.Geteuid()+1, -1) == nil {
		foreign.lock.Close()
	}
	starting, stillborn, users := filepath.Join(base, prefix+"1"), filepath.Join(base, prefix+"2"), filepath.Join(base, "redeliver-out")
	for _, dir := range []string{starting, stillborn, users, filepath.Join(elsewhere, content)} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		if old := time.Now().Add(-2 * time.Hour); dir != starting {
			_ = os.Chtimes(dir, old, old)
		}
	}
	link := filepath.Join(base, prefix+"3")
	if err := os.Symlink(elsewhere, link); err != nil {
		t.Fatal(err)
	}

	mustMake(t, base)
	for path, want := range map[string]bool{
		live.Path: true, foreign.Path: true, starting: true, users: true, filepath.Join(link, content): true,
		filepath.Dir(dead.Path): false, stillborn: false,
	} {
		if exists(path) != want {
			t.Errorf("%s exists: %v, want %v", path, !want, want)
		}
	}
}

func TestRunsAtOnceKeepTheirOwn(t *testing.T) {
	base := t.TempDir()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 20 {
				d, err := newIn(base)
				if err != nil {
					t.Error(err)
					return
				}
				sweep(base)
				if !exists(d.Path) {
					t.Errorf("%s was taken", d.Path)
				}
				if err := d.Remove(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
}

func TestTooLittleMemoryFallsBackToDisk(t *testing.T) {
	base := t.TempDir()
	t.Setenv("TMPDIR", base)
	d, err := InMemory(1 << 60)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Remove() })
	if !strings.HasPrefix(d.Path, base) {
		t.Errorf("Path = %s, want it in %s", d.Path, base)
	}
}
