package reports

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/ci"
	"github.com/redeliver/redeliver/reports/internal/page"
	"github.com/redeliver/redeliver/reports/internal/parse"
	"github.com/redeliver/redeliver/reports/internal/story"
)

const (
	jsonFile    = "report.json"
	matrixFile  = "matrix.json"
	htmlFile    = "report.html"
	junitFile   = "junit.xml"
	summaryFile = "summary.md"

	maxReportBytes = 1 << 30
	maxReplayBytes = 128 << 20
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
	return readFile(filepath.Join(dir, jsonFile), maxReportBytes, parse.Report)
}
