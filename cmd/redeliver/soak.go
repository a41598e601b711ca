package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/internal/demo"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
	"github.com/redeliver/redeliver/targets/catalog"
)

func soakCommand() *cobra.Command {
	var (
		flags      checkFlags
		o          harness.SoakOptions
		shard      string
		strategies bool
	)
	cmd := &cobra.Command{
		Use:   "soak [redeliver.yaml]",
		Short: "Keep searching for hours, with new plans, long streams and crashes of Postgres",
		Long: `Searches as check does, and then goes on until --duration is over, also after a
violation. The report in --out is kept up to date. If the soak is stopped or
killed, the same command resumes it.

With --catalog the arguments name built-in strategies, as for demo.`,
		Example:           "  redeliver soak --duration 8h\n  redeliver soak --duration 5h --shard 2/4 --out shard-2",
		ValidArgsFunction: filesEnding("yaml", "yml"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if cmd.Flags().Changed("budget") && !cmd.Flags().Changed("duration") {
				o.Duration = flags.budget
			}
			o.Shard, o.Shards, err = parseShard(shard)
			switch err = cmp.Or(err, flags.validate()); {
			case err != nil:
				return err
			case o.Duration <= 0 || o.StreamEvents < 0:
				return errors.New("--duration must be above 0, such as 8h, and --stream-events must not be negative")
			case len(args) > 1 && !strategies:
				return fmt.Errorf("soak takes one file, and was given %d", len(args))
			}
			if o.Dir, o.StreamEvents = flags.out, cmp.Or(o.StreamEvents, -1); strategies {
				return soakCatalog(cmd.Context(), args, flags, o)
			}
			j, err := load(append(args, defaultConfig)[0])
			if err != nil {
				return errors.Join(err, setAsideVerdict(o.Dir))
			}
			flags.apply(j)
			return j.soak(cmd.Context(), o)
		},
	}
	flags.register(cmd)
	cmd.Flags().DurationVar(&o.Duration, "duration", 8*time.Hour, "how long the soak runs, resumes included")
	cmd.Flags().StringVar(&shard, "shard", "1/1", "run part `I/N` of the work, counted from 1; give every part the same seed")
	cmd.Flags().IntVar(&o.StreamEvents, "stream-events", 100_000, "let long streams grow to `N` events; 0 for none")
	cmd.Flags().BoolVar(&strategies, "catalog", false, "soak the built-in strategies, one after another")
	_ = cmd.Flags().MarkHidden("budget") // another name for --duration
	_ = cmd.Flags().MarkHidden("samples")
	return cmd
}

func parseShard(text string) (shard, shards int, err error) {
	i, n, _ := strings.Cut(text, "/")
	shard, _ = strconv.Atoi(strings.TrimSpace(i))
	shards, _ = strconv.Atoi(strings.TrimSpace(n))
	if shard < 1 || shard > shards || shards > models.MaxShards {
		err = fmt.Errorf("--shard %q: write I/N with I from 1 to N and N up to %d, such as 2/4", text, models.MaxShards)
	}
	return shard, shards, err
}

// setAsideVerdict keeps an earlier run from looking current, unless it is a soak that can yet be resumed.
func setAsideVerdict(dir string) error {
	if r, err := reports.Read(dir); err != nil || r.Soak != nil && !r.Soak.Finished {
		return nil
	}
	return reports.Begin(dir)
}

func (j *job) soak(ctx context.Context, o harness.SoakOptions) error {
	defer j.close()
	progress := reports.NewProgress(os.Stderr)
	j.Progress, o.Report = progress.Update, j.reportOptions(o.Dir)
	result, err := harness.Soak(ctx, j.Config, o)
	progress.Done()
	if err != nil {
		err = errors.New(reports.Error(j.locate(err), o.Report))
	}
	if result.Verdict == "" {
		return err
	}
	return cmp.Or(reports.Text(os.Stdout, result, o.Report), err, exitFor(result.Verdict))
}

func soakCatalog(ctx context.Context, patterns []string, flags checkFlags, o harness.SoakOptions) error {
	strategies, err := catalog.Select(patterns...)
	if err != nil {
		return fmt.Errorf("%w\nSee `redeliver demo --list`", err)
	}
	checks := make([]harness.Config[models.Event], len(strategies))
	for i, s := range strategies {
		c := demo.Config(s)
		c.Seed, c.Workers, c.Depth, c.Postgres = flags.seed, flags.workers, flags.depth, flags.postgres
		checks[i] = c
	}
	results, err := showDemo(ctx, checks, flags.out, func(ctx context.Context, checks []harness.Config[models.Event], progress func(models.Progress)) ([]models.Result, error) {
		return demo.Soak(ctx, checks, o, progress)
	})
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		fmt.Println("\nThe soak was stopped. The same command resumes it.")
		return exitInconclusive
	}
	return judgeDemo(os.Stdout, strategies, results)
}
