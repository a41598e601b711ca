package reports

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/natefinch/atomic"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/ci"
	"github.com/redeliver/redeliver/reports/internal/page"
	"github.com/redeliver/redeliver/reports/internal/story"
)

const (
	jsonFile    = "report.json"
	matrixFile  = "matrix.json"
	htmlFile    = "report.html"
	junitFile   = "junit.xml"
	summaryFile = "summary.md"

	maxReportBytes = 1 << 30
)

// Write saves r in dir, and sets the Replay of each violation that has a history.
// Each file appears whole or not at all, and report.json comes last. Calling it
// again, as a checkpoint does, replaces what it wrote.
func Write(dir string, r *models.Result, o Options) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	o.Dir = cmp.Or(o.Dir, dir)
	shown := o.public(*r)
	if err := writeReplays(dir, shown.Violations, o.Config); err != nil {
		return err
	}
	for i, v := range shown.Violations {
		r.Violations[i].Replay = v.Replay
	}
	report := story.Tell(shown, o.command)
	return errors.Join(
		writeFile(filepath.Join(dir, htmlFile), func(w io.Writer) error { return page.Report(w, report) }),
		writeFile(filepath.Join(dir, junitFile), func(w io.Writer) error { return ci.JUnit(w, report, shown.Seconds) }),
		writeFile(filepath.Join(dir, summaryFile), func(w io.Writer) error { return write(w, ci.Summary(report)) }),
		writeJSON(filepath.Join(dir, jsonFile), shown),
	)
}

// WriteMatrix saves the results of many strategies in dir, as report.html, summary.md and matrix.json.
func WriteMatrix(dir string, results []models.Result, o Options) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	shown := o.publicAll(results)
	matrix := story.MatrixOf(shown, o.command)
	return errors.Join(
		writeFile(filepath.Join(dir, htmlFile), func(w io.Writer) error { return page.Matrix(w, matrix) }),
		writeFile(filepath.Join(dir, summaryFile), func(w io.Writer) error { return write(w, ci.MatrixSummary(matrix)) }),
		writeJSON(filepath.Join(dir, matrixFile), shown),
	)
}

// writeReplays saves each violation's plan and sets its Replay. It overwrites
// only files that the report in dir names, and sets aside the rest of those.
func writeReplays(dir string, violations []models.Violation, config string) error {
	ours, written := namedReplays(dir), map[string]bool{}
	taken := func(name string) bool {
		return written[name] || exists(filepath.Join(dir, name)) && !slices.Contains(ours, name)
	}
	for i := range violations {
		v := &violations[i]
		if v.Replay = ""; v.History == nil {
			continue
		}
		v.Replay = replayName(*v, taken)
		written[v.Replay] = true
		file := models.Replay{Format: models.Format, Property: v.Property, Kind: v.Kind, Config: relative(dir, config), Plan: v.History.Plan}
		if err := writeJSON(filepath.Join(dir, v.Replay), file); err != nil {
			return err
		}
	}
	return setAside(dir, slices.DeleteFunc(ours, func(name string) bool { return written[name] }))
}

// Read returns the result that Write saved in dir.
func Read(dir string) (models.Result, error) {
	path := filepath.Join(dir, jsonFile)
	data, err := readAtMost(path, maxReportBytes)
	if err != nil {
		return models.Result{}, err
	}
	var r models.Result
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &r)
	switch {
	case r.Format > models.Format:
		err = fmt.Errorf("format %d is newer than this redeliver, which reads format %d: upgrade it", r.Format, models.Format)
	case err == nil && r.Format < 1:
		err = fmt.Errorf(`not a report: it needs "format": %d`, models.Format)
	}
	if err != nil {
		return models.Result{}, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func writeJSON(path string, value any) error {
	return writeFile(path, func(w io.Writer) error {
		enc := json.NewEncoder(w)
		enc.SetEscapeHTML(false)
		enc.SetIndent("", "  ")
		return enc.Encode(value)
	})
}

func writeFile(path string, render func(io.Writer) error) error {
	var content bytes.Buffer
	if err := render(&content); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := atomic.WriteFile(path, &content); err != nil {
		return err
	}
	return os.Chmod(path, 0o644) // CI often collects reports as another user
}
