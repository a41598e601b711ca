package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
)

func replayCommand() *cobra.Command {
	var configPath, out, postgres string
	cmd := &cobra.Command{
		Use:               "replay FILE",
		Short:             "Run the story of one violation again",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: filesEnding("json"),
		RunE: func(cmd *cobra.Command, args []string) error {
			replay, err := reports.ReadReplay(args[0])
			if err != nil {
				return err
			}
			if configPath == "" {
				if configPath, err = recordedConfig(args[0], replay); err != nil {
					return err
				}
			}
			if out != "" {
				if err := reports.Begin(out); err != nil {
					return err
				}
			}
			j, err := load(configPath)
			if err != nil {
				return err
			}
			if replay, err = reports.Reveal(replay, j.file.Secrets); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			j.Replays, j.ReplayOnly, j.Postgres = []models.Replay{replay}, true, postgres
			return j.run(cmd.Context(), out)
		},
	}
	cmd.Flags().StringVar(&configPath, "config", "", "the `redeliver.yaml` to use, if not the one recorded in FILE")
	cmd.Flags().StringVar(&out, "out", "", "`DIR` for the reports (default: none are written)")
	postgresFlag(cmd, &postgres)
	_ = cmd.MarkFlagFilename("config", "yaml", "yml")
	_ = cmd.MarkFlagDirname("out")
	return cmd
}

// recordedConfig returns the configuration that the replay file at path was found with.
func recordedConfig(path string, replay models.Replay) (string, error) {
	if replay.Config == "" {
		return "", fmt.Errorf("%s records no configuration: name one with --config", path)
	}
	config := filepath.FromSlash(replay.Config)
	if !filepath.IsAbs(config) {
		file, err := filepath.EvalSymlinks(path) // ".." leads elsewhere from inside a link
		if err != nil {
			return "", err
		}
		config = filepath.Join(filepath.Dir(file), config)
	}
	if _, err := os.Stat(config); err != nil {
		return "", fmt.Errorf("%s was found with %s, which is not there: name the configuration with --config", path, config)
	}
	return config, nil
}
