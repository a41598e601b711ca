package harness

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
)

// Check runs cfg and fails the test unless the verdict is pass.
//
// Replay files in testdata/redeliver/<test name>/ run first, as regression
// tests. REDELIVER_REPLAY names one file to run instead of the search, and
// REDELIVER_SEED overrides the seed. The report is saved below REDELIVER_OUT if
// that is set, and otherwise in a temporary folder if the test fails.
func Check[E any](t testing.TB, cfg Config[E]) {
	t.Helper()
	name := regexp.MustCompile(`[^\w/.-]+`).ReplaceAllString(t.Name(), "_")
	saved := filepath.Join("testdata", "redeliver", name)
	cfg.Name = cmp.Or(cfg.Name, t.Name())
	if err := cfg.fromEnvironment(saved); err != nil {
		t.Fatalf("redeliver: %v", err)
	}
	result, err := Run(context.WithoutCancel(t.Context()), cfg)
	if err != nil {
		t.Fatalf("redeliver: %v", err)
	}

	o := reports.Options{ReplayCommand: func(path string) string {
		pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
		return fmt.Sprintf("REDELIVER_REPLAY=%s go test -run %s", shellescape.Quote(path), shellescape.Quote(pattern))
	}}
	if o.Dir, err = save(&result, name, o); err != nil {
		t.Errorf("redeliver: saving the report: %v", err)
	}
	var text strings.Builder
	_ = reports.Text(&text, result, o) // a Builder takes everything
	switch result.Verdict {
	case models.Pass:
		t.Log("\n" + text.String())
	case models.Fail:
		t.Errorf("\n%s\nTo keep a replay file as a regression test, copy it into %s", &text, saved)
	default:
		t.Error("\n" + text.String())
	}
}

func (cfg *Config[E]) fromEnvironment(saved string) (err error) {
	if seed := os.Getenv("REDELIVER_SEED"); seed != "" {
		if cfg.Seed, err = strconv.ParseUint(seed, 10, 64); err != nil {
			return fmt.Errorf("REDELIVER_SEED: %w", err)
		}
	}
	files, _ := filepath.Glob(filepath.Join(saved, "*.json")) // the name holds no pattern
	if file := os.Getenv("REDELIVER_REPLAY"); file != "" {
		files, cfg.Replays, cfg.ReplayOnly = []string{file}, nil, true
	}
	for _, file := range files {
		replay, err := reports.ReadReplay(file)
		if err != nil {
			return err
		}
		cfg.Replays = append(cfg.Replays[:len(cfg.Replays):len(cfg.Replays)], replay)
	}
	return nil
}

// save writes the report if it is wanted, and returns its folder.
func save(result *models.Result, name string, o reports.Options) (dir string, err error) {
	switch out := os.Getenv("REDELIVER_OUT"); {
	case out != "" && os.Getenv("REDELIVER_REPLAY") == "": // Begin would move the file that is being replayed
		if dir, err = filepath.Abs(filepath.Join(out, name)); err == nil {
			err = reports.Begin(dir)
		}
	case result.Verdict == models.Fail:
		dir, err = os.MkdirTemp("", "redeliver-report-")
	default:
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return dir, reports.Write(dir, result, o)
}
