// Package story puts a result into words and rows, once for all formats. Every
// string that it returns is safe to print.
package story

import (
	"fmt"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/diagnosis"
	"github.com/redeliver/redeliver/reports/internal/trace"
	"github.com/redeliver/redeliver/reports/internal/words"
)

// A Story is one violation, ready to show.
type Story struct {
	// Title is the property and the kind, and Message what is wrong with the outcome.
	Title, Message string
	// Line tells it all in one line, and Sentences in a few.
	Line      string
	Sentences []string
	// Finding is nil where the cause is not clear.
	Finding  *diagnosis.Finding
	Timeline Timeline
	Diffs    []Diff
	// Remarks say how well it reproduces and what could be left out of the comparison.
	Remarks []string
	// Replay is the command that replays it, or "".
	Replay string
}

// Of tells v.
func Of(v models.Violation) Story {
	t := trace.New(v.History)
	s := Story{
		Title:   Title(v),
		Message: message(v, t),
		Finding: diagnosis.Of(v, t),
		Remarks: remarks(v),
	}
	var involved []int
	outcome := words.Clip(words.Line(v.Message), 100)
	if s.Finding != nil {
		involved, outcome = s.Finding.Steps, s.Finding.Gist
	}
	parts := slices.DeleteFunc([]string{disturbances(t), outcome}, func(part string) bool { return part == "" })
	s.Line = short(v) + ": " + strings.Join(parts, "; ")
	s.Sentences = narrate(t, v.Event, involved)
	s.Timeline = timelineOf(t, involved)
	for _, d := range v.Diffs {
		s.Diffs = append(s.Diffs, diffOf(d))
	}
	return s
}

// message makes a sentence of v's, leaving as it is an event id that it starts with.
func message(v models.Violation, t *trace.Trace) string {
	text := words.Sentence(words.Clip(words.Line(v.Message), 2000))
	for _, start := range []string{"a ", "an ", "the ", "background "} {
		named := func(e models.Event) bool { return strings.HasPrefix(v.Message, e.ID+" ") }
		if strings.HasPrefix(text, start) && !slices.ContainsFunc(t.Plan.Events, named) {
			return strings.ToUpper(text[:1]) + text[1:]
		}
	}
	return text
}

// Title returns "exactly-once: duplicated".
func Title(v models.Violation) string {
	return words.Line(strings.TrimSuffix(string(v.Property)+": "+v.Kind, ": "))
}

// short is the title without what goes without saying.
func short(v models.Violation) string {
	switch {
	case v.Kind != "" && (v.Property == models.ExactlyOnce || v.Property == models.Completes):
		return words.Line(v.Kind)
	case v.Kind == "" || v.Property == models.SameResponse || v.Property == models.Converges:
		return words.Line(string(v.Property))
	}
	return words.Line(fmt.Sprintf("%s (%s)", v.Property, v.Kind))
}

func remarks(v models.Violation) (all []string) {
	switch {
	case v.Tries == 0:
	case v.Reproduced == 0:
		all = append(all, fmt.Sprintf("Seen once, and not again in %s on fresh instances.", words.Count(v.Tries, "run")))
	default:
		all = append(all, fmt.Sprintf("Reproduced in %d of %s on fresh instances.", v.Reproduced, words.Count(v.Tries, "run")))
	}
	if v.History != nil && v.History.Plan.Free > 0 {
		all = append(all, "It needs statements to really overlap, so a replay may take several tries.")
	}
	if v.History != nil && slices.ContainsFunc(v.History.Plan.Holds, func(h models.Hold) bool { return h.Together }) {
		all = append(all, "Both deliveries ran on one instance, and on two it does not happen: look for a variable or a connection that they share.")
	}
	if len(v.Ignore) > 0 {
		all = append(all, fmt.Sprintf("If this difference is bookkeeping that you accept, ignore: [%s] leaves it out. That does not make it harmless.",
			words.Line(strings.Join(v.Ignore, ", "))))
	}
	return all
}
