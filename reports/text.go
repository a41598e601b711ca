package reports

import (
	"fmt"
	"io"

	"github.com/redeliver/redeliver/models"
)

// Text writes r for a terminal or a test log.
func Text(w io.Writer, r models.Result, o Options) error {
	r = o.public(r)
	_, err := fmt.Fprintf(w, "%s %s (%d trials, depth %d) %s\n", r.Verdict, r.Name, r.Trials, r.Depth, r.Cause)
	for _, v := range r.Violations {
		fmt.Fprintf(w, "%s\n  %v\n", Story(v), v.Diffs)
		if v.History != nil {
			for _, s := range v.History.Steps {
				fmt.Fprintf(w, "  %s %s %q %q %q %v\n", s.Actor, s.Kind, s.Text, s.Args, s.Result+s.Error, s.Faults)
			}
		}
		fmt.Fprintln(w, o.command(v))
	}
	return err
}

// Story tells a violation in one line.
func Story(v models.Violation) string {
	return fmt.Sprintf("%s: %s under %v: %s", v.Property, v.Kind, v.Faults, v.Message)
}

// Matrix writes strategies against fault kinds.
func Matrix(w io.Writer, results []models.Result, o Options) error {
	for _, r := range results {
		r = o.public(r)
		if _, err := fmt.Fprintln(w, r.Name, r.Verdict); err != nil {
			return err
		}
		for _, v := range r.Violations {
			fmt.Fprintln(w, " ", Story(v))
		}
	}
	return nil
}
