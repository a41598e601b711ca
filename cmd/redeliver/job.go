package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/redeliver/redeliver/cmd/redeliver/internal/config"
	"github.com/redeliver/redeliver/cmd/redeliver/internal/text"
	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
	"github.com/redeliver/redeliver/targets/command"
)

// A job is a redeliver.yaml made ready for the harness.
type job struct {
	harness.Config[models.Event]
	file *config.File
}

func load(path string) (*job, error) {
	f, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	j := &job{file: f}
	j.Name, j.Schema, j.Rows, j.Rules = path, f.SchemaSQL, f.SeedSQL, f.Rules()
	for _, sample := range f.Samples {
		j.Events = append(j.Events, sample.Event)
	}
	if len(f.Migrate) > 0 {
		j.Migrate = j.migrate
	}
	j.Target, err = attach(f)
	return j, err
}

// migrate runs the migrate command with the consumer's variables. Those that
// exist only in a trial lead nowhere, so that settings which read them still load.
func (j *job) migrate(ctx context.Context, databaseURL string) error {
	f := j.file
	vars := map[string]string{"PORT": "0"}
	maps.Copy(vars, noBroker(f.Consumer.Protocol))
	if f.Redis {
		vars["REDIS_URL"] = "redis://127.0.0.1:0"
	}
	for _, effect := range f.Effects {
		vars[effect.Env] = "http://127.0.0.1:0"
	}
	limit := cmp.Or(f.Consumer.StartTimeout, time.Minute)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the command did not end within %v: raise consumer.start_timeout if it needs longer", limit))
	defer cancel()
	return command.Spec{Command: f.Migrate, Dir: f.Dir, Env: f.Consumer.Env}.Migration(vars)(ctx, databaseURL)
}

// run runs the job, prints its result and, unless out is empty, saves it there.
func (j *job) run(ctx context.Context, out string) error {
	defer j.close()
	progress := reports.NewProgress(os.Stderr)
	j.Progress = progress.Update
	result, err := harness.Run(ctx, j.Config)
	progress.Done()
	options := j.reportOptions(out)
	if err != nil {
		return errors.New(reports.Error(j.locate(err), options))
	}
	if out != "" {
		err = reports.Write(out, &result, options)
	}
	return cmp.Or(reports.Text(os.Stdout, result, options), err, exitFor(result.Verdict))
}

// close stops what the target runs beside its instances, such as a broker.
func (j *job) close() {
	if target, ok := j.Target.(io.Closer); ok {
		_ = target.Close()
	}
}

func (j *job) reportOptions(out string) reports.Options {
	secrets := slices.Clone(j.file.Secrets)
	if u, err := url.Parse(cmp.Or(j.Postgres, os.Getenv("REDELIVER_POSTGRES"))); err == nil {
		if password, set := u.User.Password(); set {
			secrets = append(secrets, password)
		}
	}
	return reports.Options{Color: reports.Colored(os.Stdout), Secrets: secrets, Config: j.file.Path, Dir: out}
}

// locate puts a mistake in the harness's configuration at the file and line that it came from.
func (j *job) locate(err error) error {
	mistake, ok := errors.AsType[*harness.SetupError](err)
	if !ok {
		return err
	}
	f := j.file
	switch mistake.Field {
	case "Schema":
		return &text.Mistake{Path: f.Resolve(f.Schema), Line: mistake.Line, Err: err}
	case "Rows":
		return &text.Mistake{Path: f.Resolve(f.Seed), Line: mistake.Line, Err: err}
	case "Events":
		if mistake.Index < len(f.Samples) {
			return &text.Mistake{Path: f.Samples[mistake.Index].Path, Line: f.Samples[mistake.Index].Line, Err: err}
		}
	}
	entry := fmt.Sprint(".", mistake.Index)
	key, known := map[string]string{
		"Migrate": "migrate", "Target": "consumer.command", "DeadLetters": "dead_letters", "Settled": "settled", "Redis": "redis",
		"Ignore": "ignore" + entry, "Invariants": "invariants" + entry, "Chores": "chores" + entry, "Effects": "effects" + entry,
	}[mistake.Field]
	if !known {
		return err
	}
	return f.Errorf(key, "%w", err)
}
