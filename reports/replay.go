package reports

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/parse"
	"github.com/redeliver/redeliver/reports/internal/redact"
)

// ReadReplay reads and validates a replay file. Errors name the file, the line
// and the cause. If the file was written with Secrets, pass the result to Reveal.
func ReadReplay(path string) (models.Replay, error) {
	r, err := readFile(path, maxReplayBytes, parse.Replay)
	if errors.Is(err, fs.ErrNotExist) {
		if moved := findPrevious(path); moved != "" {
			err = fmt.Errorf("%w; a later run moved it to %s", err, moved)
		}
	}
	return r, err
}

// Reveal puts back the secrets that Write took out of a replay's plan. It fails
// if the plan needs one that is not among them.
func Reveal(r models.Replay, secrets []string) (_ models.Replay, err error) {
	r.Plan, err = redact.New(secrets).Reveal(r.Plan)
	return r, err
}

var notInFileName = regexp.MustCompile(`[^a-z0-9]+`)

// replayName returns the first name for v's replay file that is not taken.
func replayName(v models.Violation, taken func(name string) bool) string {
	stem := notInFileName.ReplaceAllString(strings.ToLower(string(v.Property)+" "+v.Kind), "-")
	stem = strings.Trim(stem[:min(len(stem), 60)], "-")
	for n := 1; ; n++ {
		if name := fmt.Sprintf("%s-%d.json", stem, n); !taken(name) {
			return name
		}
	}
}

// relative returns path as seen from dir, with forward slashes. Links are
// resolved first, since ".." leads elsewhere from inside one.
func relative(dir, path string) string {
	if path == "" {
		return ""
	}
	resolve := func(dir string) string {
		if abs, err := filepath.Abs(dir); err == nil {
			dir = abs
		}
		if target, err := filepath.EvalSymlinks(dir); err == nil {
			dir = target
		}
		return dir
	}
	path = filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
	if rel, err := filepath.Rel(resolve(dir), path); err == nil {
		path = rel
	}
	return filepath.ToSlash(path)
}
