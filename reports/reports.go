// Package reports shows a result to people and to programs: as terminal text,
// and as a folder that holds report.json, report.html, junit.xml, summary.md and
// one replay file per violation.
//
// Every format is made from a copy of the result that has lost its secrets, and
// whatever came from the consumer stays text in each of them.
package reports

import (
	"path/filepath"

	"al.essio.dev/pkg/shellescape"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/redact"
)

// Options say how a result is shown. The zero value is plain text.
type Options struct {
	// Color allows terminal escapes in Text and Matrix.
	Color bool
	// Secrets appear in no output, nor do their usual encodings or the password
	// of any URL. Values such as "1" and "true" are too common to hide.
	Secrets []string
	// Config is the path of redeliver.yaml. Replay files record it, relative to themselves.
	Config string
	// ReplayCommand returns the command that replays a file. The default is "redeliver replay PATH".
	ReplayCommand func(path string) string
	// Dir is where the replay files are, for printing. Write defaults it to its own folder.
	Dir string
}

// command returns the command that replays v, or "" if v has no replay file.
func (o Options) command(v models.Violation) string {
	if v.Replay == "" {
		return ""
	}
	path := filepath.Join(o.Dir, v.Replay)
	if o.ReplayCommand != nil {
		return o.ReplayCommand(path)
	}
	return "redeliver replay " + shellescape.Quote(path)
}

// public returns a copy of r that is fit to show: it has no secrets, a verdict
// that is one of the three, and empty lists where report.json promises lists.
func (o Options) public(r models.Result) models.Result {
	r = redact.New(o.Secrets).Result(r)
	r.Format = models.Format
	if r.Verdict != models.Pass && r.Verdict != models.Fail {
		r.Verdict = models.Inconclusive
	}
	r.Violations = append([]models.Violation{}, r.Violations...)
	for i, v := range r.Violations {
		r.Violations[i].Faults = append([]models.FaultKind{}, v.Faults...)
	}
	return r
}

func (o Options) publicAll(results []models.Result) []models.Result {
	all := make([]models.Result, len(results))
	for i, r := range results {
		all[i] = o.public(r)
	}
	return all
}
