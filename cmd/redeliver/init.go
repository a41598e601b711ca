package main

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
)

//go:embed sample/*.yaml sample/*.sql sample/*.jsonl sample/*.py
var sample embed.FS

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "init [DIR]",
		Short:             "Write a commented redeliver.yaml and a sample consumer",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := append(args, ".")[0]
			python := findPython()
			written, err := writeSample(dir, cmp.Or(python, "python3"))
			for _, path := range written {
				_, _ = fmt.Fprintln(cmd.OutOrStdout(), "wrote", path)
			}
			if err != nil {
				return err
			}
			next := "redeliver check"
			if dir != "." {
				next += " " + shellescape.Quote(filepath.Join(dir, defaultConfig))
			}
			if python == "" {
				next = "install Python 3 for the sample consumer, or put in your own; then " + next
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "\nNext:", next)
			return err
		},
	}
}

func findPython() string {
	for _, name := range []string{"python3", "python", "py"} {
		if _, err := exec.LookPath(name); err == nil {
			return name
		}
	}
	return ""
}

// writeSample writes the sample's files into dir, or none of them if any is there already.
func writeSample(dir, python string) (written []string, err error) {
	names, err := fs.Glob(sample, "sample/*")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		path := filepath.Join(dir, filepath.Base(name))
		if _, err := os.Lstat(path); err == nil {
			return nil, fmt.Errorf("%s already exists, and init overwrites nothing: name a new folder, as in `redeliver init sample`", path)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	for _, name := range names {
		content, _ := sample.ReadFile(name) // Glob has just listed it
		path := filepath.Join(dir, filepath.Base(name))
		if err := create(path, bytes.ReplaceAll(content, []byte("[python3,"), []byte("["+python+","))); err != nil {
			return written, err
		}
		written = append(written, path)
	}
	return written, nil
}

func create(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return cmp.Or(err, f.Close())
}
