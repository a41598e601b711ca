package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/internal/demo"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
	"github.com/redeliver/redeliver/targets/catalog"
)

func demoCommand() *cobra.Command {
	var flags checkFlags
	var full, list bool
	cmd := &cobra.Command{
		Use:   "demo [STRATEGY|GROUP|GLOB]...",
		Short: "Put the built-in strategies through the faults, and show the matrix",
		Long: `Runs small consumers, broken and safe, on a real PostgreSQL. A single strategy
gets its whole report. --budget and --workers are for each strategy.

Exit status: 0 if every strategy gets its expected verdict, otherwise 1.`,
		Example:           "  redeliver demo\n  redeliver demo ledger 'loans/key*'\n  redeliver demo ledger/check-then-act",
		ValidArgsFunction: completeStrategies,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := flags.validate(); err != nil {
				return err
			}
			strategies, err := catalog.Select(args...)
			if err != nil {
				return fmt.Errorf("%w\nSee `redeliver demo --list`", err)
			}
			if list {
				return listStrategies(os.Stdout, strategies)
			}
			configure := demo.Quick
			if full {
				configure = demo.Config
			}
			checks := make([]harness.Config[models.Event], len(strategies))
			for i, s := range strategies {
				c := configure(s)
				c.Seed, c.Budget, c.Workers, c.Postgres = flags.seed, flags.budget, flags.workers, flags.postgres
				checks[i] = c
			}
			results, err := showDemo(cmd.Context(), checks, flags.out, demo.Run)
			if err != nil {
				return err
			}
			return judgeDemo(os.Stdout, strategies, results)
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&full, "full", false, "search as check does: depth 2 and samples for every strategy")
	cmd.Flags().BoolVar(&list, "list", false, "list the strategies and their expected verdicts, and run nothing")
	return cmd
}

func completeStrategies(*cobra.Command, []string, string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, s := range catalog.All() {
		names = append(names, cobra.CompletionWithDesc(s.Name, s.Summary))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func listStrategies(w io.Writer, strategies []catalog.Strategy) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, s := range strategies {
		fmt.Fprintf(table, "%s\t%s\t%s\n", s.Name, s.Want, s.Summary)
	}
	return table.Flush()
}

// A demoRunner runs many checks, and reports on their progress.
type demoRunner func(context.Context, []harness.Config[models.Event], func(models.Progress)) ([]models.Result, error)

// showDemo runs the checks, prints their results and saves them in out.
func showDemo(ctx context.Context, checks []harness.Config[models.Event], out string, run demoRunner) ([]models.Result, error) {
	if err := reports.Begin(out); err != nil {
		return nil, err
	}
	progress := reports.NewProgress(os.Stderr)
	results, err := run(ctx, checks, progress.Update)
	progress.Done()
	options := reports.Options{Color: reports.Colored(os.Stdout)}
	if err != nil {
		return nil, errors.New(reports.Error(err, options))
	}
	err = reports.WriteMatrix(out, results, options)
	if len(results) == 1 {
		return results, cmp.Or(reports.Text(os.Stdout, results[0], options), err)
	}
	return results, cmp.Or(reports.Matrix(os.Stdout, results, options), err)
}

// judgeDemo holds the results to the catalog's expectations.
func judgeDemo(w io.Writer, strategies []catalog.Strategy, results []models.Result) error {
	fmt.Fprintln(w)
	met := 0
	for i, s := range strategies {
		if s.Want.Met(results[i]) {
			met++
		} else {
			fmt.Fprintf(w, "%s: expected %s, got %s\n", s.Name, s.Want, demo.Outcome(results[i]))
		}
	}
	fmt.Fprintf(w, "%d of %d got the expected verdict.\n", met, len(strategies))
	if met < len(strategies) {
		return exitViolation
	}
	return nil
}
