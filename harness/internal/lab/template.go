package lab

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redeliver/redeliver/faults/gate"
	"github.com/redeliver/redeliver/harness/internal/snapshot"
	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/internal/pgconnect"
	"github.com/redeliver/redeliver/models"
)

// build makes the template from the schema, the migration and the starting rows.
func (l *Lab) build(ctx context.Context) (err error) {
	if l.template, err = l.server.Create(ctx, nil); err != nil {
		return err
	}
	if err := l.load(ctx, "Schema", "the schema", l.spec.Schema); err != nil {
		return err
	}
	if l.spec.Migrate != nil {
		if err := l.migrate(ctx); err != nil {
			return &SetupError{Field: "Migrate", Err: err}
		}
	}
	if err := l.load(ctx, "Rows", "the starting rows", l.spec.Rows); err != nil {
		return err
	}
	return l.track(ctx, nil)
}

func (l *Lab) load(ctx context.Context, field, what, script string) error {
	if script == "" {
		return nil
	}
	line, err := snapshot.Load(ctx, l.template.Config(), script)
	if err != nil && line > 0 {
		return &SetupError{Field: field, Line: line, Err: fmt.Errorf("line %d of %s: %w", line, what, err)}
	}
	return err
}

func (l *Lab) migrate(ctx context.Context) (err error) {
	g, err := gate.Open(ctx, l.template.Config())
	if err != nil {
		return err
	}
	door := g.Door()
	defer func() { door.Close(); err = errors.Join(err, g.Close()) }()
	if err := l.spec.Migrate(ctx, door.URL(nil)); err != nil {
		return fmt.Errorf("the migration failed: %w", err)
	}
	if !door.Used() {
		return errors.New("the migration never connected to the database that it was given, and may have run against another: make it use DATABASE_URL")
	}
	return nil
}

// track takes the template as it now is, less the rows of the given tables, for the starting state.
func (l *Lab) track(ctx context.Context, empty []string) (err error) {
	conn, err := pgconnect.Pgx(ctx, l.template.Config())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()
	if len(empty) > 0 {
		if _, err := conn.Exec(ctx, "TRUNCATE "+strings.Join(empty, ", ")+" RESTART IDENTITY"); err != nil {
			return err
		}
	}
	if l.Catalog, err = snapshot.Install(ctx, conn); err != nil {
		return err
	}
	return l.allowRestarts(ctx, conn)
}

// boot adds to the template what the consumer makes for itself: the first time,
// the tables and rows of its start, and after that, tables that deliveries make.
func (l *Lab) boot(ctx context.Context) error {
	rig, err := trial.Open(ctx, l.Subject, l.template)
	if err != nil {
		return err
	}
	var empty []string
	if !l.booted {
		_, err = rig.Run(ctx, models.Plan{}, trial.Options{Idle: 50 * time.Millisecond, Keep: true})
	} else if _, err = rig.Run(ctx, models.Clean(l.Events), trial.Options{}); err == nil {
		empty, err = rig.Tracker().NewTables(ctx)
	}
	l.booted = true
	if err := errors.Join(err, rig.Close()); err != nil {
		return err
	}
	return l.track(ctx, empty)
}
