package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/redeliver/redeliver/reports"
)

const defaultConfig = "redeliver.yaml"

// checkFlags are the flags of the commands that search.
type checkFlags struct {
	seed     uint64
	budget   time.Duration
	workers  int
	depth    int
	samples  int
	out      string
	postgres string
}

func (c *checkFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Uint64Var(&c.seed, "seed", 0, "chooses the sampled plans; the same `N` gives the same plans")
	flags.DurationVar(&c.budget, "budget", time.Minute, "how long the search may take")
	flags.IntVar(&c.workers, "workers", 0, "run `N` trials at once (default: to suit the machine)")
	flags.IntVar(&c.depth, "depth", 2, "search `N` disturbances deep: 1 or 2")
	flags.IntVar(&c.samples, "samples", 200, "try `N` random plans")
	flags.StringVar(&c.out, "out", "redeliver-out", "`DIR` for the reports and the replay files")
	postgresFlag(cmd, &c.postgres)
	_ = cmd.MarkFlagDirname("out")
}

func (c *checkFlags) validate() error {
	switch {
	case c.budget <= 0:
		return errors.New("--budget must be above 0, such as 60s")
	case c.workers < 0 || c.samples < 0:
		return errors.New("--workers and --samples must not be negative")
	case c.depth != 1 && c.depth != 2:
		return errors.New("--depth must be 1 or 2")
	case c.out == "":
		return errors.New("--out must name a folder")
	}
	return nil
}

func (c *checkFlags) apply(j *job) {
	j.Seed, j.Budget, j.Workers, j.Postgres = c.seed, c.budget, c.workers, c.postgres
	j.Depth, j.Samples = c.depth, cmp.Or(c.samples, -1)
}

func postgresFlag(cmd *cobra.Command, value *string) {
	cmd.Flags().StringVar(value, "postgres", "", "the `server`: a URL, docker, local or embedded (default: $REDELIVER_POSTGRES, or the first available)")
	_ = cmd.RegisterFlagCompletionFunc("postgres", cobra.FixedCompletions([]string{"docker", "local", "embedded"}, cobra.ShellCompDirectiveNoFileComp))
}

func checkCommand() *cobra.Command {
	var flags checkFlags
	cmd := &cobra.Command{
		Use:               "check [redeliver.yaml]",
		Short:             "Search for a way to make the consumer lose or repeat an event",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: filesEnding("yaml", "yml"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := flags.validate(); err != nil {
				return err
			}
			// Before the file is read, so that a mistake in it leaves no earlier pass looking current.
			if err := reports.Begin(flags.out); err != nil {
				return err
			}
			j, err := load(append(args, defaultConfig)[0])
			if err != nil {
				return err
			}
			flags.apply(j)
			return j.run(cmd.Context(), flags.out)
		},
	}
	flags.register(cmd)
	return cmd
}
