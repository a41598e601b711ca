// Package config reads redeliver.yaml and the files that it names. Each mistake
// is reported with its file, its line and its cure.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/redeliver/redeliver/cmd/redeliver/internal/events"
	"github.com/redeliver/redeliver/cmd/redeliver/internal/text"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/command"
)

// The limits on the sizes of files, in MiB.
const (
	maxYAML = 1
	maxSQL  = 256
)

// A File is a redeliver.yaml that has been read and found sound.
type File struct {
	Keys
	// Path is the file as the user named it. Dir is its folder, as an absolute path.
	Path, Dir string
	// SchemaSQL, SeedSQL and Samples are what the files that it names hold.
	SchemaSQL, SeedSQL string
	Samples            []events.Sample
	// Secrets must appear in no output. Whoever reads a block adds the block's.
	Secrets []string

	// lines has the line of each key and list entry, under paths such as invariants.0.sql.
	lines map[string]int
}

// Keys are the keys of the file.
type Keys struct {
	Schema      string
	Migrate     []string
	Seed        string
	Events      string
	Event       events.Shape
	Ordering    string
	MaxAttempts int           `yaml:"max_attempts"`
	MaxDelay    time.Duration `yaml:"max_delay"`
	Consumer    Consumer

	Atomic         bool
	MustApply      bool `yaml:"must_apply"`
	Converges      bool
	SameResponse   bool     `yaml:"same_response"`
	ResponseIgnore []string `yaml:"response_ignore"`
	Ignore         []string
	Invariants     []query
	DeadLetters    string `yaml:"dead_letters"`

	Settled string
	Watch   time.Duration
	Effects []effect
	Chores  []query
	Redis   bool
}

// Consumer is the consumer block.
type Consumer struct {
	Command []string
	Env     map[string]string
	Workers [][]string
	// Protocol is always set once the file is loaded.
	Protocol     string
	StartTimeout time.Duration `yaml:"start_timeout"`
	Timeout      time.Duration
	Batch        int

	// Each protocol's own block is read with File.Block.
	HTTP, SQL, AMQP, NATS, Kafka yaml.Node
}

func (c *Consumer) blocks() map[string]*yaml.Node {
	return map[string]*yaml.Node{"http": &c.HTTP, "sql": &c.SQL, "amqp": &c.AMQP, "nats": &c.NATS, "kafka": &c.Kafka}
}

type query struct{ Name, SQL string }

type effect struct {
	Name, Env    string
	DedupeHeader string `yaml:"dedupe_header"`
	AtLeastOnce  bool   `yaml:"at_least_once"`
	Reply        jsonValue
}

// Load reads the file at path and those that it names.
func Load(path string) (*File, error) {
	data, err := text.Read(path, maxYAML)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, text.Errorf(path, 0, "no such file: `redeliver init` writes one to start from")
	}
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, Keys: Keys{Atomic: true}, lines: map[string]int{}}
	if f.Dir, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	root, err := parse(path, data)
	if err != nil {
		return nil, err
	}
	if err := f.decode(root, &f.Keys, ""); err != nil {
		return nil, err
	}
	if err := f.validate(); err != nil {
		return nil, err
	}
	for _, value := range f.Consumer.Env {
		f.Secrets = append(f.Secrets, value)
	}
	return f, f.readNamed()
}

// Block reads the block of the consumer's protocol into the struct that into
// points at, as strictly as the rest. Keys are the fields' yaml tags, or their names in lower case.
func (f *File) Block(into any) error {
	block := f.Consumer.blocks()[f.Consumer.Protocol]
	if block == nil || block.IsZero() {
		return nil
	}
	return f.decode(block, into, "consumer."+f.Consumer.Protocol)
}

// Has reports whether the file has a key, such as consumer.http.sign, even with no value.
func (f *File) Has(key string) bool { return f.lines[key] > 0 }

// Errorf returns a mistake at a key, such as consumer.http.path or chores.0.sql.
// For a key that the file lacks, the line is that of the nearest one above it.
func (f *File) Errorf(key, format string, args ...any) error {
	near := key
	for !f.Has(near) && near != "" {
		near = near[:max(0, strings.LastIndexByte(near, '.'))]
	}
	return text.Errorf(f.Path, f.lines[near], "%s: %w", key, fmt.Errorf(format, args...))
}

// Resolve returns the path of a file that the configuration names.
func (f *File) Resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(f.Path), name)
}

func (f *File) readNamed() (err error) {
	if f.SchemaSQL, err = f.readSQL("schema", f.Schema); err != nil {
		return err
	}
	if f.Schema != "" && strings.TrimSpace(f.SchemaSQL) == "" {
		f.SchemaSQL = "-- no tables" // for a consumer that makes its own
	}
	if f.SeedSQL, err = f.readSQL("seed", f.Seed); err != nil {
		return err
	}
	f.Samples, err = events.Read(f.Resolve(f.Events), f.Event)
	return f.blame("events", err)
}

func (f *File) readSQL(key, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	data, err := text.Read(f.Resolve(name), maxSQL)
	return string(data), f.blame(key, err)
}

// blame puts a mistake about a whole file at the key that names the file.
func (f *File) blame(key string, err error) error {
	switch m, ok := errors.AsType[*text.Mistake](err); {
	case !ok || m.Line > 0:
		return err
	case errors.Is(err, fs.ErrNotExist):
		return f.Errorf(key, "%s does not exist: paths are relative to %s", m.Path, filepath.Base(f.Path))
	}
	return f.Errorf(key, "%w", err)
}

// Spec returns how to run the consumer.
func (f *File) Spec() command.Spec {
	return command.Spec{Command: f.Consumer.Command, Workers: f.Consumer.Workers, Dir: f.Dir, Env: f.Consumer.Env}
}

// Rules returns what the file says of deliveries and of the consumer's promises.
func (f *File) Rules() models.Rules {
	r := models.Rules{
		PerKey: f.Ordering == "per-key", MaxAttempts: f.MaxAttempts, MaxDelay: f.MaxDelay,
		Batch: f.Consumer.Batch, Timeout: f.Consumer.Timeout, StartTimeout: f.Consumer.StartTimeout, Watch: f.Watch,
		NonAtomic: !f.Atomic, MustApply: f.MustApply, Converges: f.Converges,
		SameResponse: f.SameResponse, ResponseIgnore: f.ResponseIgnore,
		Ignore: f.Ignore, DeadLetters: f.DeadLetters, Settled: f.Settled, Redis: f.Redis,
	}
	for _, q := range f.Invariants {
		r.Invariants = append(r.Invariants, models.Invariant{Name: q.Name, SQL: q.SQL})
	}
	for _, q := range f.Chores {
		r.Chores = append(r.Chores, models.Chore(q))
	}
	for _, e := range f.Effects {
		r.Effects = append(r.Effects, models.Effect{Name: e.Name, Env: e.Env, DedupeHeader: e.DedupeHeader, AtLeastOnce: e.AtLeastOnce, Reply: []byte(e.Reply)})
	}
	return r
}
