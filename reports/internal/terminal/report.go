package terminal

import (
	"fmt"
	"strings"

	"github.com/redeliver/redeliver/reports/internal/story"
)

// Report returns the verdict, each story, and what is said of the run as a whole.
func Report(r story.Report, color bool) string {
	p := &printer{color: color}
	if len(r.Stories) == 0 {
		p.line(p.verdict(r.Verdict), "  ", p.paint(bold, r.Name))
		p.paragraph(plain, "  ", plain, r.Headline)
	}
	for i, s := range r.Stories {
		place := r.Name
		if len(r.Stories) > 1 {
			place = strings.TrimSpace(fmt.Sprintf("%s (%d of %d)", r.Name, i+1, len(r.Stories)))
		}
		if i > 0 {
			p.line()
		}
		p.line(p.verdict(r.Verdict), "  ", p.paint(bold, s.Title), "  ", p.paint(dim, place))
		p.story(s)
	}
	p.plots(r.Plots)
	for _, section := range r.Sections {
		if section.Aside {
			continue
		}
		p.line()
		p.line("  ", p.paint(bold, section.Title))
		for _, item := range section.Items {
			p.paragraph(dim, "  - ", plain, item)
		}
	}
	p.line()
	if len(r.Stories) > 0 {
		// The end of a log is what is on the screen, so the verdict comes again.
		first, rest, more := strings.Cut(r.Headline, "\n")
		p.line(p.verdict(r.Verdict), "  ", first)
		if more {
			p.paragraph(plain, "  ", plain, rest)
		}
		for _, s := range r.Stories {
			p.paragraph(dim, "  - ", plain, s.Line)
		}
	}
	p.paragraph(plain, "  ", dim, strings.Join(r.Figures, " · "))
	if r.Page != "" {
		p.line("  ", p.paint(dim, "Page  "), p.paint(cyan, r.Page))
	}
	return p.String()
}

// Evidence returns a story's timeline and the rows that differ, without colour.
func Evidence(s story.Story) string {
	p := &printer{}
	p.evidence(s)
	return p.String()
}

func (p *printer) story(s story.Story) {
	p.paragraph(plain, "  ", bold, s.Message)
	p.line()
	if len(s.Sentences) > 0 {
		p.paragraph(bold, "  Story   ", plain, strings.Join(s.Sentences, "\n"))
	}
	if f := s.Finding; f != nil {
		p.line(p.paint(bold, "  Cause   "), p.paint(yellow, f.Name))
		p.paragraph(plain, "          ", plain, f.Text)
		p.paragraph(bold, "  Fix     ", plain, f.Fix+" The strategy "+f.Strategy+" shows how.")
	}
	p.evidence(s)
	p.line()
	for _, remark := range s.Remarks {
		p.paragraph(plain, "  ", dim, remark)
	}
	if s.Replay != "" {
		p.line(p.paint(bold, "  Replay  "), p.paint(cyan, s.Replay))
	}
}

func (p *printer) evidence(s story.Story) {
	if len(s.Timeline.Rows) > 0 {
		p.line()
		p.timeline(s.Timeline)
	}
	for _, d := range s.Diffs {
		p.line()
		p.diff(d)
	}
}
