// Command redeliver checks that a consumer that writes to PostgreSQL ends as if
// each event had been applied once, whatever is duplicated, cut, crashed or raced.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/redeliver/redeliver/models"
)

// An exitStatus ends a command that has already said all there is to say. Any
// other error is printed, and ends it with exitSetup.
type exitStatus int

const (
	exitViolation    exitStatus = 1
	exitSetup        exitStatus = 2
	exitInconclusive exitStatus = 3
)

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// exitFor returns what a command returns for a verdict.
func exitFor(verdict models.Verdict) error {
	switch verdict {
	case models.Pass:
		return nil
	case models.Fail:
		return exitViolation
	default:
		return exitInconclusive
	}
}

func main() {
	// The first signal ends the run with a report. A second one ends the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)

	err := rootCommand().ExecuteContext(ctx)
	status, said := errors.AsType[exitStatus](err)
	if err != nil && !said {
		fmt.Fprintln(os.Stderr, "redeliver:", err)
		status = exitSetup
	}
	os.Exit(int(status))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "redeliver",
		Short: "Check that a consumer applies each event exactly once",
		Long: `redeliver sends duplicates, crashes, cuts and races at a consumer that writes to
PostgreSQL, and checks that it ends as if each event had been applied once.

Exit status: 0 pass, 1 violation, 2 bad usage, file or set-up, 3 inconclusive.`,
		Example:       "  redeliver init      # write a sample to start from\n  redeliver check",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(demoCommand())
	root.AddCommand(initCommand())
	root.AddCommand(checkCommand())
	root.AddCommand(replayCommand())
	root.AddCommand(soakCommand())
	root.AddCommand(reportCommand())
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// filesEnding completes an argument with the files that have one of the extensions.
func filesEnding(extensions ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(extensions, cobra.ShellCompDirectiveFilterFileExt)
}
