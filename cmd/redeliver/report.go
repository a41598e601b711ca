package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/redeliver/redeliver/reports"
)

func reportCommand() *cobra.Command {
	var out, config string
	cmd := &cobra.Command{
		Use:   "report DIR...",
		Short: "Merge the reports of shards or runs into one",
		Long: `Adds up the reports in the given folders, and keeps the smallest violation of each
cause. The result is a pass only if every part is, and no shard is missing.`,
		Example:           "  redeliver report shard-* --out merged",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(_ *cobra.Command, dirs []string) error {
			if out == "" {
				return errors.New("--out must name a folder")
			}
			target, _ := os.Stat(out)
			for _, dir := range dirs {
				if source, err := os.Stat(dir); err == nil && os.SameFile(source, target) {
					return fmt.Errorf("%s is both a part and --out: name another folder with --out", dir)
				}
			}
			if err := reports.Begin(out); err != nil {
				return err
			}
			result, err := reports.Merge(dirs...)
			if err != nil {
				return err
			}
			options := reports.Options{Color: reports.Colored(os.Stdout), Config: config, Dir: out}
			err = reports.Write(out, &result, options)
			return cmp.Or(reports.Text(os.Stdout, result, options), err, exitFor(result.Verdict))
		},
	}
	cmd.Flags().StringVar(&out, "out", "redeliver-out", "`DIR` for the merged report and the replay files")
	cmd.Flags().StringVar(&config, "config", defaultConfig, "the `FILE` that the replay files are to be run with")
	_ = cmd.MarkFlagDirname("out")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml")
	return cmd
}
