// Package queues_test runs the examples as a user does, through the command.
package queues_test

import (
	"bytes"
	"os"
	"path"
	"testing"

	"github.com/redeliver/redeliver/examples/internal/cli"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
)

func TestExamples(t *testing.T) {
	testenv.Slow(t)
	redeliver := cli.Build(t)
	cli.Expect(t, 0, "go", "build", "-C", "go", "-o", "bin/", "./...")

	for file, kind := range map[string]string{
		"rabbitmq/correct":      "",
		"rabbitmq/no-guard":     models.Duplicated,
		"rabbitmq/auto-ack":     models.Lost,
		"go/nats/correct":       "",
		"go/nats/no-guard":      models.Duplicated,
		"go/nats/ack-first":     models.Lost,
		"go/kafka/correct":      "",
		"go/kafka/no-guard":     models.Duplicated,
		"go/kafka/commit-first": models.Lost,
		"go/kafka/skip-errors":  models.Lost,
		"go/river/fenced":       "",
		"go/river/unfenced":     models.Duplicated,
		"pgboss/guarded":        "",
		"pgboss/plain":          models.Duplicated,
		"go/libpq/transaction":  "",
		"go/libpq/autocommit":   models.Duplicated,
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			switch path.Dir(file) {
			case "rabbitmq":
				testenv.Program(t, "epmd")
				cli.Needs(t, cli.Python("pika, psycopg2")...)
			case "pgboss":
				cli.Needs(t, cli.Node("pgboss")...)
			}
			if kind == "" {
				redeliver.Passes(t, file+".yaml")
			} else if replay := redeliver.Fails(t, file+".yaml", kind); file == "go/libpq/autocommit" {
				passesWithAReset(t, redeliver, replay)
			}
		})
	}
}

// passesWithAReset replays a story with its clean close turned into a reset.
func passesWithAReset(t *testing.T, redeliver cli.Redeliver, replay string) {
	t.Helper()
	plan, err := os.ReadFile(replay)
	if err != nil {
		t.Fatal(err)
	}
	reset := bytes.Replace(plan, []byte(`"`+models.Close+`"`), []byte(`"`+models.Reset+`"`), 1)
	if bytes.Equal(plan, reset) {
		t.Fatalf("the story has no clean close:\n%s", plan)
	}
	if err := os.WriteFile(replay, reset, 0o600); err != nil {
		t.Fatal(err)
	}
	cli.Expect(t, 0, string(redeliver), "replay", replay)
}
