package story

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/words"
)

// Cause names what a violation has in common with others that the same fix would
// cure: the mistake where that is clear, or else the steps that were struck.
func Cause(v models.Violation) (name string, diagnosed bool) {
	if f := Of(v).Finding; f != nil {
		return string(v.Property) + ": " + f.Name, true
	}
	var struck []string
	for i := 0; v.History != nil && i < len(v.History.Steps); i++ {
		if s := v.History.Steps[i]; len(s.Faults) > 0 && s.Gated() {
			struck = append(struck, "at "+words.Clip(words.Line(s.Fingerprint), 60))
		} else if len(s.Faults) > 0 && s.Faults[0].How == models.OfPostgres {
			struck = append(struck, "of Postgres")
		}
	}
	slices.Sort(struck)
	if struck = slices.Compact(struck); len(struck) == 0 {
		return Title(v), false
	}
	return Title(v) + ", with a fault " + words.List(struck[:min(len(struck), 3)]), false
}

func seconds(s float64) string {
	return span(time.Duration(s * float64(time.Second)).Round(time.Second).String())
}

// soaked says what a soak did.
func soaked(r models.Result) (items []string) {
	s := r.Soak
	if s == nil {
		return nil
	}
	ran := "Ran for " + seconds(r.Seconds)
	if s.Of > 1 {
		var shards []string
		for _, n := range s.Shards {
			shards = append(shards, strconv.Itoa(n))
		}
		ran += fmt.Sprintf(" as shard %s of %d", words.List(shards), s.Of)
	}
	if s.Resumes > 0 {
		ran += ", resumed " + words.Count(s.Resumes, "time")
	}
	items = append(items, ran+".")
	if i := slices.IndexFunc(s.Readings, func(p models.Reading) bool { return p.Behaviours == s.Behaviours }); i >= 0 {
		items = append(items, fmt.Sprintf("%s seen, the last new one by %s.", words.Count(s.Behaviours, "behaviour"), seconds(s.Readings[i].Seconds)))
	}
	switch {
	case s.Streams > 0:
		keys := ""
		if s.Keys > 1 {
			keys = " over " + words.Number(s.Keys) + " keys"
		}
		items = append(items, fmt.Sprintf("%s with %s in all, the longest of %s%s. Postgres was crashed %s.",
			words.Count(s.Streams, "long stream"), words.Count(s.Events, "event"), words.Number(s.Longest), keys, words.Count(s.Restarts, "time")))
	case len(r.Violations) > 0:
		items = append(items, "No long streams: they run only while no violation is known.")
	default:
		items = append(items, "No long stream was judged, so Postgres was not crashed either.")
	}
	return items
}

func causes(r models.Result) (items []string) {
	for i := 0; r.Soak != nil && i < len(r.Soak.Causes); i++ {
		c := r.Soak.Causes[i]
		items = append(items, fmt.Sprintf("%s: %s, the first after %s.", c.Name, words.Count(c.Trials, "trial"), seconds(c.Seconds)))
	}
	return items
}

// doubts lists those that the headline does not already give.
func doubts(r models.Result) []string {
	if r.Soak == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Soak.Doubts), func(d string) bool { return d == r.Cause })
}

// A Plot is one of a soak's figures over time.
type Plot struct {
	Title string
	// Last is the final value, Top the highest, and End the time of the last.
	Last, Top, End string
	// X and Y are from 0 to 1.
	X, Y []float64
	// Progress is set for the figures that are about the search and not about the harness.
	Progress bool
}

func plots(r models.Result) (all []Plot) {
	if r.Soak == nil || len(r.Soak.Readings) < 2 {
		return nil
	}
	readings := r.Soak.Readings
	end := max(readings[len(readings)-1].Seconds, 1)
	size := func(n int) string { return fmt.Sprintf("%.0f MiB", float64(n)/(1<<20)) }
	add := func(title string, show func(int) string, value func(models.Reading) int) {
		top := value(slices.MaxFunc(readings, func(a, b models.Reading) int { return value(a) - value(b) }))
		p := Plot{Title: title, Last: show(value(readings[len(readings)-1])), Top: show(top), End: seconds(end), Progress: len(all) < 2}
		for _, reading := range readings {
			p.X = append(p.X, min(max(reading.Seconds/end, 0), 1))
			p.Y = append(p.Y, max(float64(value(reading)), 0)/float64(max(top, 1)))
		}
		if top > 0 || p.Progress {
			all = append(all, p)
		}
	}
	add("Trials", words.Number, func(p models.Reading) int { return p.Trials })
	add("Behaviours", words.Number, func(p models.Reading) int { return p.Behaviours })
	add("Resident memory", size, func(p models.Reading) int { return p.Memory })
	add("Live heap", size, func(p models.Reading) int { return p.Heap })
	add("Databases", size, func(p models.Reading) int { return p.Database })
	add("Goroutines", words.Number, func(p models.Reading) int { return p.Goroutines })
	add("Open files", words.Number, func(p models.Reading) int { return p.Files })
	return all
}

// Points draws the plot for an SVG polyline in a box of 1000 by 100.
func (p Plot) Points() string {
	var b strings.Builder
	for i, x := range p.X {
		fmt.Fprintf(&b, "%.0f,%.1f ", 1000*x, 100-100*p.Y[i])
	}
	return b.String()
}

// Spark draws the plot in one line of text.
func (p Plot) Spark() string {
	bars, line := []rune("▁▂▃▄▅▆▇█"), make([]rune, 40)
	for column := range line {
		i, _ := slices.BinarySearch(p.X, float64(column+1)/float64(len(line)))
		line[column] = bars[int(p.Y[min(i, len(p.Y)-1)]*float64(len(bars)-1))]
	}
	return string(line)
}
