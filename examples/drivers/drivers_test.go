// Package drivers_test checks one consumer per driver, without its bug and with it.
package drivers_test

import (
	"testing"

	"github.com/redeliver/redeliver/examples/internal/cli"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
)

func TestDrivers(t *testing.T) {
	testenv.Slow(t)
	redeliver := cli.Build(t)
	cli.Expect(t, 0, "go", "build", "-C", "go", "-o", "bin/", "./...")

	for _, d := range []struct {
		name, kind string
		probe      []string
	}{
		{"pgx", models.Duplicated, nil},
		{"libpq", models.Lost, nil},
		{"gorm", models.Partial, nil},
		{"psycopg2", models.Lost, cli.Python("psycopg2")},
		{"psycopg3", models.Duplicated, cli.Python("psycopg")},
		{"asyncpg", models.Lost, cli.Python("asyncpg")},
		{"sqlalchemy", models.Partial, cli.Python("sqlalchemy, psycopg2")},
		{"node-pg", models.Duplicated, cli.Node("node")},
		{"postgres-js", models.Lost, cli.Node("node")},
		{"jdbc", models.Lost, []string{"javap", "-cp", "/usr/share/java/postgresql.jar", "org.postgresql.Driver"}},
		{"activerecord", models.Duplicated, []string{"ruby", "-ractive_record", "-rpg", "-e", ""}},
	} {
		t.Run(d.name, func(t *testing.T) {
			if d.probe != nil {
				cli.Needs(t, d.probe...)
			}
			redeliver.Passes(t, d.name+".yaml")
			t.Setenv("BROKEN", "1")
			redeliver.Fails(t, d.name+".yaml", d.kind)
		})
	}
}
