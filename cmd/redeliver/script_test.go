package main

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/redeliver/redeliver/internal/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"redeliver": main, "consumer": testConsumer})
}

// TestScripts runs each script in a copy of testdata/project, under the script's own files.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			for _, name := range []string{"REDELIVER_POSTGRES", "DOCKER_HOST", "HOME", "XDG_CACHE_HOME"} {
				env.Setenv(name, os.Getenv(name))
			}
			env.Setenv("TMPDIR", os.TempDir()) // Postgres may run as another user
			env.Values["t"] = env.T()
			return copyMissing(env.WorkDir, "testdata/project")
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status, "needs": needs, "append": appendLine},
	})
}

func copyMissing(to, from string) error {
	entries, err := os.ReadDir(from)
	for _, e := range entries {
		content, failure := os.ReadFile(from + "/" + e.Name())
		if failure == nil {
			failure = create(to+"/"+e.Name(), content)
		}
		if !errors.Is(failure, os.ErrExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// status N COMMAND... runs a command that must exit with that status.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// needs PROGRAM skips the script for want of a program. needs slow keeps it out of the quick suite.
func needs(ts *testscript.TestScript, _ bool, args []string) {
	if t := ts.Value("t").(testing.TB); args[0] == "slow" {
		testenv.Slow(t)
	} else {
		testenv.Program(t, args[0])
	}
}

// append FILE LINE... adds lines to a file.
func appendLine(ts *testscript.TestScript, _ bool, args []string) {
	content := ts.ReadFile(args[0])
	for _, line := range args[1:] {
		content += line + "\n"
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(content), 0o600))
}
