// Package scratch makes private temporary directories that do not pile up. Each
// is held by a file lock, so a later run can tell a dead run's from a live one's.
package scratch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/redeliver/redeliver/internal/proc"
)

const (
	prefix   = "redeliver-scratch-"
	lockFile = "lock"
	// The content is made after the lock is taken: where it exists, a free lock means a dead run.
	content = "d"
)

// A Dir is a directory that lasts until Remove, or until this process ends.
type Dir struct {
	// Path is absolute, and at first empty.
	Path string

	lock   *flock.Flock
	cancel func()
}

// New makes a directory among the system's temporary files.
func New() (*Dir, error) { return newIn(os.TempDir()) }

// InMemory makes a directory in memory if there is room for size bytes, and is
// otherwise like New. Programs may not be allowed to run from it.
func InMemory(size uint64) (*Dir, error) {
	if base, ok := memory(size); ok {
		if d, err := newIn(base); err == nil {
			return d, nil
		}
	}
	return New()
}

func newIn(base string) (*Dir, error) {
	base, err := filepath.Abs(base)
	if err != nil {
		return nil, err
	}
	sweep(base)
	top, err := os.MkdirTemp(base, prefix)
	if err != nil {
		return nil, fmt.Errorf("make a scratch directory: %w", err)
	}
	d := &Dir{Path: filepath.Join(top, content), lock: flock.New(filepath.Join(top, lockFile)), cancel: proc.RemoveAtExit(top)}
	if err = d.lock.Lock(); err == nil {
		err = os.Mkdir(d.Path, 0o700)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("make a scratch directory: %w", err), d.Remove())
	}
	return d, nil
}

// Give hands the directory and what is in it to another user, for a server that will not run as root.
func (d *Dir) Give(uid, gid int) error {
	err := filepath.WalkDir(d.Path, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, uid, gid))
	})
	if err != nil {
		return err
	}
	return os.Chmod(filepath.Dir(d.Path), 0o711)
}

// Remove deletes the directory and all that is in it.
func (d *Dir) Remove() error {
	// Windows cannot delete the lock while it is open.
	err := errors.Join(os.RemoveAll(d.Path), d.lock.Close(), os.RemoveAll(filepath.Dir(d.Path)))
	if err == nil {
		d.cancel()
	}
	return err
}

// sweep removes what this user's dead runs left in base. What it cannot remove is left for the next.
func sweep(base string) {
	entries, _ := os.ReadDir(base)
	for _, entry := range entries {
		if ours, _ := filepath.Match(prefix+"[0-9]*", entry.Name()); !ours || !entry.IsDir() {
			continue
		}
		top := filepath.Join(base, entry.Name())
		if info, err := entry.Info(); err == nil && mine(info) && abandoned(top, info.ModTime()) {
			_ = os.RemoveAll(top)
		}
	}
}

func abandoned(top string, changed time.Time) bool {
	if _, err := os.Lstat(filepath.Join(top, content)); err != nil && time.Since(changed) < time.Hour {
		return false // its maker may be about to lock it
	}
	lock := flock.New(filepath.Join(top, lockFile))
	defer lock.Close()
	free, _ := lock.TryLock()
	return free
}
