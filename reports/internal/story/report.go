package story

import (
	"fmt"
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/words"
)

// A Report is a whole result, ready to show.
type Report struct {
	Name    string
	Verdict models.Verdict
	// Headline says what the verdict means, or why there is none. It may have several lines.
	Headline string
	// Figures say how much was run, and on what.
	Figures []string
	Stories []Story
	// Sections follow the stories in every format.
	Sections []Section
	Coverage Grid
	// Plots are a soak's figures over time.
	Plots []Plot
	// Page is the path of report.html, or "".
	Page string
}

// A Section is a titled list.
type Section struct {
	Title string
	Items []string
	// Aside is set if it would only push a failure off a terminal's screen.
	Aside bool
}

// Tell returns r as a Report. command gives the command that replays a violation, or "".
func Tell(r models.Result, command func(models.Violation) string) Report {
	report := Report{
		Name: words.Line(r.Name), Verdict: r.Verdict, Headline: headline(r),
		Figures: figures(r), Sections: sections(r), Coverage: coverageOf(r), Plots: plots(r),
	}
	for _, v := range r.Violations {
		s := Of(v)
		s.Replay = words.Value(command(v))
		report.Stories = append(report.Stories, s)
	}
	return report
}

func headline(r models.Result) string {
	switch {
	case r.Verdict == models.Pass:
		return "No violation in " + words.Count(r.Trials, "trial") + "."
	case r.Verdict == models.Fail:
		return words.Count(len(r.Violations), "violation") + " in " + words.Count(r.Trials, "trial") + "."
	case r.Cause == "":
		return "The run gave no verdict."
	}
	return words.Block(strings.TrimSpace(r.Cause))
}

func figures(r models.Result) []string {
	all := []string{
		words.Count(r.Trials, "trial"), words.Count(r.Acks, "ack"), fmt.Sprintf("%.1f s", r.Seconds),
		fmt.Sprintf("depth %d", r.Depth), fmt.Sprintf("seed %d", r.Seed),
	}
	if r.Postgres != "" {
		all = append(all, words.Line(r.Postgres))
	}
	return all
}

// sections lists what is said of the run as a whole. One that is added here appears in
// every format; a plot also needs a field in Report and a block in the page's "run" template.
func sections(r models.Result) (all []Section) {
	add := func(title string, items []string, aside bool) {
		if len(items) == 0 {
			return
		}
		s := Section{Title: title, Aside: aside}
		for _, item := range items {
			s.Items = append(s.Items, words.Block(strings.TrimSpace(item)))
		}
		all = append(all, s)
	}
	failed := r.Verdict == models.Fail
	add("Explored", explored(r), failed)
	add("Causes", causes(r), false)
	add("Soak", soaked(r), false)
	add("Doubts", doubts(r), false)
	add("Notes", r.Notes, false)
	add("Not observed", r.NotObserved, failed)
	add("Generated values, compared by shape", r.Masked, failed)
	return all
}

func explored(r models.Result) (items []string) {
	if r.Depth >= 1 {
		items = append(items, "Depth 1: each duplicate, each single fault and each race with one preemption.")
	}
	if r.Depth >= 2 {
		items = append(items, "Depth 2: two disturbances together.")
	} else if r.Depth == 1 {
		items = append(items, "Depth 2, two disturbances together, was skipped or was not finished.")
	}
	if r.Samples > 0 {
		items = append(items, words.Count(r.Samples, "random plan")+".")
	}
	var kinds []string
	for i, tally := range tallies(r.Coverage) {
		if tally.Trials > 0 {
			kinds = append(kinds, fmt.Sprintf("%s %s", models.FaultKinds()[i], words.Number(tally.Trials)))
		}
	}
	if len(kinds) > 0 {
		items = append(items, "Times tried: "+strings.Join(kinds, ", ")+".")
	}
	return items
}
