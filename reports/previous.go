package reports

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// previousDir holds earlier runs, in folders numbered from 1.
const previousDir = "previous"

// Begin prepares dir for a run, so that an earlier verdict cannot pass for this
// one's. The earlier report and the replay files that it names move to
// dir/previous/N. Nothing is deleted, and no other file is touched.
func Begin(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return setAside(dir, append(namedReplays(dir), junitFile, summaryFile, htmlFile, matrixFile, jsonFile))
}

// namedReplays lists the replay files of the report in dir.
func namedReplays(dir string) (names []string) {
	r, _ := Read(dir) // what is not our report names nothing
	for _, v := range r.Violations {
		if filepath.Ext(v.Replay) == ".json" && filepath.Base(v.Replay) == v.Replay && v.Replay != jsonFile {
			names = append(names, v.Replay)
		}
	}
	return names
}

// setAside moves those of the named files that exist into a new folder of previousDir.
func setAside(dir string, names []string) error {
	var to string
	for _, name := range names {
		if !exists(filepath.Join(dir, name)) {
			continue
		}
		if to == "" {
			to = filepath.Join(dir, previousDir, strconv.Itoa(slices.Max(append(previousRuns(dir), 0))+1))
			if err := os.MkdirAll(to, 0o755); err != nil {
				return err
			}
		}
		if err := move(dir, to, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func move(from, to, name string) error {
	path := filepath.Join(to, name)
	if name == junitFile {
		path += ".old" // CI systems collect **/*.xml
	}
	if err := os.Rename(filepath.Join(from, name), path); err != nil {
		return err
	}
	// A replay file must still find its configuration.
	if r, err := ReadReplay(path); err == nil && r.Config != "" && !filepath.IsAbs(r.Config) {
		r.Config = "../../" + r.Config
		return writeJSON(path, r)
	}
	return nil
}

// previousRuns lists the numbers of the earlier runs in dir, oldest first.
func previousRuns(dir string) (runs []int) {
	entries, _ := os.ReadDir(filepath.Join(dir, previousDir)) // no folder, no runs
	for _, e := range entries {
		if n, err := strconv.Atoi(e.Name()); err == nil {
			runs = append(runs, n)
		}
	}
	slices.Sort(runs)
	return runs
}

// findPrevious returns where the latest file of that path was moved to, or "".
func findPrevious(path string) string {
	dir, name := filepath.Dir(path), filepath.Base(path)
	for _, n := range slices.Backward(previousRuns(dir)) {
		if moved := filepath.Join(dir, previousDir, strconv.Itoa(n), name); exists(moved) {
			return moved
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
