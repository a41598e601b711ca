// Package examples_test runs each example: the broken one fails, and its fix passes.
package examples_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/redeliver/redeliver/examples/internal/cli"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
)

func TestCommand(t *testing.T) {
	testenv.Slow(t)
	redeliver := cli.Build(t)
	for _, e := range []struct {
		dir, kind string
		probe     []string
	}{
		{"python-stdio", models.Duplicated, cli.Python("psycopg")},
		{"express-stripe", models.Lost, cli.Node("express-stripe")},
		{"django", models.Partial, cli.Python("django, psycopg2")},
	} {
		t.Run(e.dir, func(t *testing.T) {
			cli.Needs(t, e.probe...)
			fixed := filepath.Join(e.dir, "fixed.yaml")
			redeliver.Fails(t, filepath.Join(e.dir, "broken.yaml"), e.kind)
			redeliver.Passes(t, fixed)
		})
	}
}

func TestGoTest(t *testing.T) {
	testenv.Slow(t)
	t.Setenv("REDELIVER_OUT", t.TempDir())
	output := cli.Expect(t, 1, "go", "test", "-C", "gotest", "-v", "-tags", "broken")
	for _, want := range []string{"--- PASS: TestFixed", "--- FAIL: TestBroken", models.Lost} {
		if !strings.Contains(output, want) {
			t.Errorf("%q is missing from:\n%s", want, output)
		}
	}
}
