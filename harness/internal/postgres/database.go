package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// The SQLSTATEs that are worth another try.
const (
	objectInUse      = "55006"
	invalidParameter = "22023"
	notPermitted     = "42501"
)

// A Database is one that redeliver made. Its name needs no quoting.
type Database struct {
	server *Server
	name   string
}

// Create makes a copy of template, or an empty UTF8 database if that is nil.
// Connections to the template must have been closed.
func (s *Server) Create(ctx context.Context, template *Database) (*Database, error) {
	s.mu.Lock()
	s.made++
	d := &Database{server: s, name: s.claim.name(s.made)}
	s.databases[d.name] = d // before it exists, since a failure may leave that unknown
	s.mu.Unlock()
	s.cluster.inUse.Add(1)

	var err error
	if template == nil {
		err = d.createEmpty(ctx)
	} else {
		err = d.createFrom(ctx, template)
	}
	if err == nil && s.Durable() { // a crash soon after the copy would leave its unlogged indexes corrupt
		_, err = s.admin.Exec(ctx, "CHECKPOINT")
	}
	if err != nil {
		return nil, fmt.Errorf("create a database on %v: %w", s, err)
	}
	return d, nil
}

func (d *Database) createEmpty(ctx context.Context) error {
	const empty = "TEMPLATE template0 ENCODING 'UTF8'"
	err := d.create(ctx, empty)
	if code(err) == invalidParameter { // the server's locale is for another encoding
		err = d.create(ctx, empty+" LC_COLLATE 'C' LC_CTYPE 'C'")
	}
	return err
}

func (d *Database) createFrom(ctx context.Context, template *Database) (err error) {
	for range 3 { // the server waits 5 s each time
		template.awaitIdle(ctx)
		if err = d.create(ctx, "TEMPLATE "+template.name); code(err) != objectInUse {
			break
		}
	}
	if err != nil {
		return err
	}
	// A copy lacks what a schema set with ALTER DATABASE. FROM CURRENT keeps a list such as search_path intact.
	_, err = d.server.admin.Exec(ctx, fmt.Sprintf(`DO $$ DECLARE setting text; name text; BEGIN
		FOR setting IN SELECT unnest(setconfig) FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase
		               WHERE datname = '%s' AND setrole = 0 LOOP
			name := split_part(setting, '=', 1);
			PERFORM set_config(name, substr(setting, length(name) + 2), true);
			EXECUTE format('ALTER DATABASE %s SET %%I FROM CURRENT', name);
		END LOOP;
	END $$`, template.name, d.name))
	return err
}

// create sends the marker along with the statement, so that a run killed in between leaves no unmarked database.
func (d *Database) create(ctx context.Context, options string) error {
	conn, err := d.server.admin.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	if s := d.server; s.Owned() && !s.Durable() && s.number >= 15_00_00 { // its checkpoints cost nothing there
		options += " STRATEGY FILE_COPY"
	}
	var batch pgconn.Batch
	batch.ExecParams(fmt.Sprintf("CREATE DATABASE %s %s", d.name, options), nil, nil, nil, nil)
	batch.ExecParams(fmt.Sprintf("COMMENT ON DATABASE %s IS '%s'", d.name, marker), nil, nil, nil, nil)
	return conn.Conn().PgConn().ExecBatch(ctx, &batch).Close()
}

// awaitIdle gives closing sessions a moment to go. The server would wait for them too, but in steps of 100 ms.
func (d *Database) awaitIdle(ctx context.Context) {
	for range 30 {
		var busy bool
		err := d.server.admin.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = $1)", d.name).Scan(&busy)
		if err != nil || !busy {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// InUse counts the databases that this process has on the server, as far as it can know.
func (s *Server) InUse() int { return int(s.cluster.inUse.Load()) }

// Name is unique on the server.
func (d *Database) Name() string { return d.name }

// URL reaches the database directly. It holds the password.
func (d *Database) URL() string { return d.server.cluster.urlOf(d.name) }

// Config returns a fresh copy of the fastest way to connect, which may be a Unix socket.
func (d *Database) Config() *pgconn.Config {
	config := d.server.cluster.config.Copy()
	config.Database = d.name
	return config
}

// Drop ends the database's sessions and drops it. Dropping it again does nothing.
func (d *Database) Drop(ctx context.Context) error {
	s := d.server
	_, _ = s.admin.Exec(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1 AND usename = current_user", d.name)
	d.awaitIdle(ctx)
	_, err := s.admin.Exec(ctx, "DROP DATABASE IF EXISTS "+d.name+" WITH (FORCE)")
	if code(err) == notPermitted { // an ordinary role may not force autovacuum out, but a plain DROP asks it to leave
		_, err = s.admin.Exec(ctx, "DROP DATABASE IF EXISTS "+d.name)
	}
	if err != nil {
		return fmt.Errorf("drop database %s: %w", d.name, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.databases[d.name] != nil {
		delete(s.databases, d.name)
		s.cluster.inUse.Add(-1)
	}
	return nil
}

func code(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}
