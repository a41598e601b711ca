package ci

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/story"
	"github.com/redeliver/redeliver/reports/internal/terminal"
	"github.com/redeliver/redeliver/reports/internal/words"
)

// maxSummary keeps a summary well under the 1 MiB at which GitHub drops it.
const maxSummary = 400_000

var (
	markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~$#@!]|:(?:\\S)|^[-+=]|^\\d+[.)]|www\\.")
	ticks  = regexp.MustCompile("`+")
)

// escape makes s one line of plain text in Markdown.
func escape(s string) string {
	return markup.ReplaceAllStringFunc(words.Clip(words.Line(s), 2000), func(m string) string {
		var b strings.Builder
		for _, c := range m {
			if strings.ContainsRune("\\`*_[]<>|&~$#@!:-+=.)", c) {
				b.WriteByte('\\')
			}
			b.WriteRune(c)
		}
		return b.String()
	})
}

// fenced returns a code block that text cannot close.
func fenced(text string) string {
	fence := "```"
	for _, run := range ticks.FindAllString(text, -1) {
		if len(run) >= len(fence) {
			fence = run + "`"
		}
	}
	return fence + "text\n" + strings.Trim(text, "\n") + "\n" + fence + "\n\n"
}

func sign(v models.Verdict) string {
	return map[models.Verdict]string{models.Pass: "✅", models.Fail: "❌", models.Inconclusive: "⚠️"}[v] + " " + string(v)
}

// Summary returns a report as Markdown.
func Summary(r story.Report) string {
	var b strings.Builder
	fmt.Fprintf(&b, "## %s\n\n", strings.TrimSuffix("redeliver "+sign(r.Verdict)+": "+escape(r.Name), ": "))
	if strings.Contains(r.Headline, "\n") {
		b.WriteString(fenced(words.Clip(r.Headline, 20_000)))
	} else {
		b.WriteString(escape(r.Headline) + "\n\n")
	}
	b.WriteString(escape(strings.Join(r.Figures, " · ")) + "\n\n")
	for i, s := range r.Stories {
		if b.Len() > maxSummary {
			fmt.Fprintf(&b, "%s in report.html.\n\n", words.Count(len(r.Stories)-i, "more violation"))
			break
		}
		fmt.Fprintf(&b, "### %s\n\n**%s**\n\n", escape(s.Title), escape(s.Message))
		for _, sentence := range s.Sentences {
			fmt.Fprintf(&b, "- %s\n", escape(sentence))
		}
		if f := s.Finding; f != nil {
			fmt.Fprintf(&b, "\n**Cause: %s.** %s\n\n**Fix.** %s The strategy `%s` shows how.\n", f.Name, escape(f.Text), escape(f.Fix), f.Strategy)
		}
		fmt.Fprintf(&b, "\n<details><summary>The steps, and the rows that differ</summary>\n\n%s</details>\n\n", fenced(words.Clip(terminal.Evidence(s), 100_000)))
		for _, remark := range s.Remarks {
			b.WriteString(escape(remark) + "\n\n")
		}
		if s.Replay != "" {
			b.WriteString(fenced(s.Replay))
		}
	}
	for _, section := range r.Sections {
		fmt.Fprintf(&b, "**%s**\n\n", section.Title)
		for _, item := range section.Items {
			if b.Len() > 2*maxSummary {
				b.WriteString("- more in report.html\n")
				break
			}
			fmt.Fprintf(&b, "- %s\n", escape(item))
		}
		b.WriteString("\n")
	}
	return b.String()
}

// MatrixSummary returns a matrix as a Markdown table.
func MatrixSummary(m story.Matrix) string {
	var b strings.Builder
	fmt.Fprintf(&b, "## redeliver: %s\n\n| strategy | verdict |", m.Totals)
	for _, kind := range m.Kinds {
		fmt.Fprintf(&b, " %s |", kind)
	}
	fmt.Fprintf(&b, " story |\n|---|---|%s---|\n", strings.Repeat(":-:|", len(m.Kinds)))
	for i, r := range m.Reports {
		fmt.Fprintf(&b, "| %s | %s |", escape(r.Name), sign(r.Verdict))
		for _, tally := range m.Lines[i].Tallies {
			fmt.Fprintf(&b, " %s |", tally.Mark())
		}
		fmt.Fprintf(&b, " %s |\n", escape(r.Why()))
	}
	return b.String() + "\n" + story.Legend + "\n"
}
