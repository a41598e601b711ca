package reports

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/redeliver/redeliver/models"
)

// Colored reports whether f is a terminal that wants colour. NO_COLOR turns it off.
func Colored(f *os.File) bool { return os.Getenv("NO_COLOR") == "" && interactive(f) }

func interactive(f *os.File) bool {
	return f != nil && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(f.Fd()))
}

const (
	redrawEvery = 100 * time.Millisecond
	// Plain lines come at least firstLine apart, and further apart as a run grows long.
	firstLine = 5 * time.Second
	lastLine  = 5 * time.Minute
	barWidth  = 16
	barSteps  = 1000
)

// A Progress shows how far a run has come: as a bar on a terminal, and as
// occasional plain lines anywhere else. It is for one goroutine at a time.
type Progress struct {
	w     io.Writer
	width func() int // of the terminal; nil for plain lines
	bar   *progressbar.ProgressBar

	phase string
	// The times are on the run's own clock, Elapsed.
	phaseBegan, shown time.Duration
	doneBefore        int
}

// NewProgress returns a Progress that writes to w.
func NewProgress(w *os.File) *Progress {
	p := &Progress{w: w}
	if interactive(w) && os.Getenv("CI") != "true" {
		p.width = func() int {
			if width, _, err := term.GetSize(int(w.Fd())); err == nil && width > 0 {
				return width
			}
			return 80
		}
	}
	return p
}

// Update shows the state of the run. It is cheap to call often.
func (p *Progress) Update(s models.Progress) {
	changed := s.Phase != p.phase
	if changed || s.Elapsed < p.shown {
		p.phase, p.phaseBegan, p.doneBefore = s.Phase, s.Elapsed, s.Done
		p.shown = min(p.shown, s.Elapsed)
	}
	since := s.Elapsed - p.shown
	switch {
	case p.width != nil && (p.bar == nil || since >= redrawEvery):
		p.draw(s)
	case p.width == nil && since >= min(max(firstLine, p.shown/2), lastLine):
		fmt.Fprintf(p.w, "[%s] %s\n", s.Elapsed.Round(time.Second), p.describe(s))
	default:
		return
	}
	p.shown = s.Elapsed
}

// Done takes the bar off the terminal. A later Update brings it back.
func (p *Progress) Done() {
	if p.bar != nil {
		_ = p.bar.Clear() // progress is not worth failing a run for
		p.bar = nil
	}
}

func (p *Progress) draw(s models.Progress) {
	if p.bar == nil {
		p.bar = progressbar.NewOptions(barSteps,
			progressbar.OptionSetWriter(p.w), progressbar.OptionSetWidth(barWidth), progressbar.OptionUseANSICodes(true),
			progressbar.OptionSetPredictTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	}
	share := 0.0
	if s.Total > 0 {
		share = float64(s.Done) / float64(s.Total)
	} else if s.Budget > 0 {
		share = float64(s.Elapsed) / float64(s.Budget)
	}
	// A bar that is full stops drawing, and a line that wraps cannot be redrawn.
	_ = p.bar.Set(min(int(share*barSteps), barSteps-1))
	p.bar.Describe(fmt.Sprintf("%.*s", max(p.width()-barWidth-12, 0), p.describe(s)))
}

// describe puts the phase, the time left and the rate into words, the most useful first.
func (p *Progress) describe(s models.Progress) string {
	parts := []string{s.Phase}
	if s.Total > 0 {
		parts[0] += fmt.Sprintf(" %d/%d", s.Done, s.Total)
	}
	budget := max(s.Budget-s.Elapsed, 0)
	if done := s.Done - p.doneBefore; s.Total > 0 && done > 0 {
		left := time.Duration(float64(s.Elapsed-p.phaseBegan) / float64(done) * float64(max(s.Total-s.Done, 0)))
		if s.Budget > 0 {
			left = min(left, budget)
		}
		parts = append(parts, left.Round(time.Second).String()+" left")
	} else if s.Budget > 0 {
		parts = append(parts, "at most "+budget.Round(time.Second).String()+" left")
	}
	if s.Elapsed > 0 {
		parts = append(parts, fmt.Sprintf("%.0f trials/s", float64(s.Trials)/s.Elapsed.Seconds()))
	}
	if s.Violations > 0 {
		parts = append(parts, fmt.Sprintf("%d found", s.Violations))
	}
	return strings.Join(parts, ", ")
}
