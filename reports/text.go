package reports

import (
	"io"
	"path/filepath"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/redact"
	"github.com/redeliver/redeliver/reports/internal/story"
	"github.com/redeliver/redeliver/reports/internal/terminal"
	"github.com/redeliver/redeliver/reports/internal/words"
)

// Text writes r for a terminal or a test log. Call Write first, so that it can name the replay files.
func Text(w io.Writer, r models.Result, o Options) error {
	report := story.Tell(o.public(r), o.command)
	if page := filepath.Join(o.Dir, htmlFile); o.Dir != "" && exists(page) {
		report.Page = words.Value(page)
	}
	return write(w, terminal.Report(report, o.Color))
}

// Matrix writes results, which are named "group/name", against the kinds of fault.
func Matrix(w io.Writer, results []models.Result, o Options) error {
	return write(w, terminal.Matrix(story.MatrixOf(o.publicAll(results), o.command), o.Color))
}

// Story tells a violation in one line. Having no Options, it hides only the passwords of URLs.
func Story(v models.Violation) string { return redact.New(nil).Text(story.Of(v).Line) }

// Error returns err's message without secrets, and with terminal escapes spelt out. Line breaks stay.
func Error(err error, o Options) string { return words.Block(redact.New(o.Secrets).Text(err.Error())) }

func write(w io.Writer, text string) error {
	_, err := io.WriteString(w, text)
	return err
}
