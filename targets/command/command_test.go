//go:build unix

package command_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redeliver/redeliver/internal/proc"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/command"
)

const gate = "postgres://app:p%40ss@127.0.0.1:6000/shop?sslmode=disable"

func sh(script string, args ...string) []string {
	return append([]string{"sh", "-c", script, "sh"}, args...)
}

func output(t *testing.T, spec command.Spec) string {
	t.Helper()
	var log proc.Tail
	env := targets.Env{Instance: 7, DatabaseURL: gate, WorkerURL: "postgres://w@127.0.0.1:6001/shop", Vars: map[string]string{"BUS_URL": "${PGUSER}"}, Log: &log}
	if err := spec.Run(t.Context(), env); err != nil {
		t.Fatal(err, log.String())
	}
	return log.String()
}

func TestVariables(t *testing.T) {
	for _, name := range []string{"PGHOSTADDR", "PGSERVICE", "PGHOST", "DATABASE_URL", "REDELIVER_POSTGRES", "KEPT"} {
		t.Setenv(name, "inherited")
	}
	for name, c := range map[string]struct {
		spec command.Spec
		want string
	}{
		"given":     {command.Spec{Command: sh(`echo $DATABASE_URL $PGHOST $PGPORT $PGUSER $PGPASSWORD $PGDATABASE`)}, gate + " 127.0.0.1 6000 app p@ss shop"},
		"inherited": {command.Spec{Command: sh(`env | grep inherited`)}, "KEPT=inherited"},
		"arguments": {command.Spec{Command: sh(`echo "$@"`, "${INSTANCE}:${PGPORT}", "${KEPT}", "$PGPORT", "${BUS_URL}", "$(id)")}, "7:6000 ${KEPT} $PGPORT ${PGUSER} $(id)"},
		"env":       {command.Spec{Command: sh(`echo $DATABASE_URL`), Env: map[string]string{"DATABASE_URL": "jdbc:${PGHOST}"}}, "jdbc:127.0.0.1"},
		"workers":   {command.Spec{Command: sh(`sleep 600`), Workers: [][]string{sh(`echo $PGPORT $DSN`)}, Env: map[string]string{"DSN": "${PGUSER}"}}, "6001 w"},
	} {
		if got := output(t, c.spec); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestCommandIsRelativeToDir(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("/bin/sh", filepath.Join(dir, "consumer")); err != nil {
		t.Fatal(err)
	}
	if got := output(t, command.Spec{Command: []string{"./consumer", "-c", "ls"}, Dir: dir}); got != "consumer" {
		t.Errorf("it ran in a folder that holds %q", got)
	}
}

func TestKillLeavesNoChanceAndNoChild(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	spec := command.Spec{Command: sh(`trap 'echo cleaned up' TERM INT HUP EXIT; sleep 600 & printf +; wait`)}
	g, err := spec.StartPiped(targets.Env{DatabaseURL: gate, Log: io.Discard}, nil, nil, w)
	if err != nil {
		t.Fatal(err)
	}
	w.Close()
	if _, err := r.Read(make([]byte, 1)); err != nil || g.Err() != nil {
		t.Fatal(err, g.Err())
	}
	g.Kill()
	// The pipe ends only when the child that shares it is dead too.
	if rest, _ := io.ReadAll(r); len(rest) > 0 || !strings.Contains(g.Err().Error(), "signal: killed") {
		t.Errorf("it printed %q and ended with %v", rest, g.Err())
	}
}

func TestMigration(t *testing.T) {
	cancelled, cancel := context.WithCancelCause(t.Context())
	cancel(errors.New("too slow"))
	for _, c := range []struct {
		ctx  context.Context
		argv []string
		want string
	}{
		{t.Context(), sh(`echo no such table >&2; exit 4`), "exit status 4\nIts last output:\nno such table"},
		{t.Context(), []string{"no-such-program"}, `"no-such-program" not found on PATH`},
		{t.Context(), []string{"./missing"}, `"./missing" not found in`},
		{t.Context(), []string{"./command.go"}, "not executable"},
		{t.Context(), nil, "empty"},
		{cancelled, sh(`sleep 600`), "too slow"},
	} {
		err := command.Spec{Command: c.argv}.Migration(nil)(c.ctx, gate)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.argv, err, c.want)
		}
	}
}
