package soak

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
)

const (
	checkpointFile     = "checkpoint.json.gz"
	checkpointFormat   = 1
	maxCheckpointBytes = 32 << 20
	lockFile           = ".soak.lock"
)

// A folder holds a soak's state: its report, and the planner's checkpoint.
type folder struct {
	dir     string
	options reports.Options
	lock    *flock.Flock
}

func openFolder(dir string, o reports.Options) (*folder, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	f := &folder{dir, o, flock.New(filepath.Join(dir, lockFile), flock.SetPermissions(0o644))}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another soak is writing to %s: give each its own folder", dir)
	}
	return f, nil
}

func (f *folder) close() { _ = f.lock.Unlock() }

// resume returns the unfinished soak in the folder, if it is the same as fresh. Otherwise it sets aside what is there.
func (f *folder) resume(fresh models.Result) (models.Result, checkpoint, error) {
	earlier, err := reports.Read(f.dir)
	was, is := earlier.Soak, fresh.Soak
	if err != nil || was == nil || was.Finished || earlier.Seed != fresh.Seed || was.Subject != is.Subject ||
		was.Of != is.Of || !slices.Equal(was.Shards, is.Shards) || len(was.Causes) != len(earlier.Violations) {
		if err := os.Remove(f.path()); err != nil && !errors.Is(err, os.ErrNotExist) {
			return fresh, checkpoint{}, err
		}
		return fresh, checkpoint{}, reports.Begin(f.dir)
	}
	was.Resumes++
	saved, err := f.read()
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return fresh, saved, fmt.Errorf("%s: %w; delete it to resume without, which may repeat plans", f.path(), err)
	}
	return earlier, saved, nil
}

func (f *folder) path() string { return filepath.Join(f.dir, checkpointFile) }

func (f *folder) read() (saved checkpoint, err error) {
	file, err := os.Open(f.path())
	if err != nil {
		return saved, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(text, maxCheckpointBytes)).Decode(&saved)
	}
	if err == nil && saved.Format != checkpointFormat {
		err = fmt.Errorf("it has format %d, and this redeliver reads format %d", saved.Format, checkpointFormat)
	}
	return saved, err
}

// save writes the report first: a kill between the two then repeats plans, and skips none.
func (f *folder) save(r *models.Result, saved checkpoint) error {
	if err := reports.Write(f.dir, r, f.options); err != nil {
		return err
	}
	if r.Soak.Finished {
		_ = os.Remove(f.path()) // if there is one
		return nil
	}
	var content bytes.Buffer
	text, _ := gzip.NewWriterLevel(&content, gzip.BestSpeed) // the level is valid
	if err := errors.Join(json.NewEncoder(text).Encode(saved), text.Close()); err != nil {
		return err
	}
	return atomic.WriteFile(f.path(), &content)
}
