package config_test

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/redeliver/redeliver/cmd/redeliver/internal/config"
	"github.com/redeliver/redeliver/models"
)

const least = "schema: schema.sql\nevents: events.jsonl\nconsumer:\n  command: [run]\n"

const everything = `schema: schema.sql
seed: schema.sql
events: events.jsonl
event: {id: id, key: account.id}
ordering: Per-Key
max_attempts: 4
max_delay: 72h
consumer:
  command: [run, 8080, 1.10, yes]
  env: {DSN: "${DATABASE_URL}", PIN: 0123, DEBUG: True}
  workers: [[celery, worker]]
  start_timeout: 90s
  timeout: 1.5s
  batch: 3
  http:
atomic: no
must_apply: true
converges: TRUE
same_response: true
response_ignore: [replayed]
ignore: [log, inbox.attempts]
invariants:
  - &first {name: a, sql: SELECT 1}
  - <<: *first
    name: b
dead_letters: SELECT 2
settled: |-
  SELECT
  3
watch: 2s
effects:
  - {name: pay, env: PAY_URL, dedupe_header: Key, reply: {id: "ch_${CALL}", n: 12345678901234567890123, on: [2024-01-02, True, ~]}}
  - {name: bus, env: BUS_URL, at_least_once: true}
chores: [{name: c, sql: SELECT 4}]
redis: true
`

func load(t *testing.T, content string) (*config.File, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"r.yaml": content, "schema.sql": "\ufeffSELECT;", "events.jsonl": `{"id": 1, "account": {"id": 2}}`} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return config.Load("r.yaml")
}

func TestEveryKey(t *testing.T) {
	want := models.Rules{
		PerKey: true, MaxAttempts: 4, MaxDelay: 72 * time.Hour, Batch: 3, Timeout: 1500 * time.Millisecond, StartTimeout: 90 * time.Second, Watch: 2 * time.Second,
		NonAtomic: true, MustApply: true, Converges: true, SameResponse: true, ResponseIgnore: []string{"replayed"}, Ignore: []string{"log", "inbox.attempts"},
		Invariants: []models.Invariant{{Name: "a", SQL: "SELECT 1"}, {Name: "b", SQL: "SELECT 1"}}, DeadLetters: "SELECT 2", Settled: "SELECT\n3",
		Effects: []models.Effect{
			{Name: "pay", Env: "PAY_URL", DedupeHeader: "Key", Reply: []byte(`{"id":"ch_${CALL}","n":12345678901234567890123,"on":["2024-01-02",true,null]}`)},
			{Name: "bus", Env: "BUS_URL", AtLeastOnce: true},
		},
		Chores: []models.Chore{{Name: "c", SQL: "SELECT 4"}}, Redis: true,
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everything)
	for name, content := range map[string]string{
		"clean": everything, "CRLF": strings.ReplaceAll(everything, "\n", "\r\n"), "BOM": "\ufeff" + everything, "UTF-16": wide, "markers": "\n---\n" + everything + "\n---\n",
	} {
		f, err := load(t, content)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := f.Rules(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", name, got, want)
		}
		spec := f.Spec()
		got := fmt.Sprintln(spec.Command, spec.Workers, spec.Env, f.Consumer.Protocol, f.SchemaSQL, f.SeedSQL, f.Samples[0].Key)
		if got != "[run 8080 1.10 yes] [[celery worker]] map[DEBUG:True DSN:${DATABASE_URL} PIN:0123] http SELECT; SELECT; 2\n" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestDefaults(t *testing.T) {
	f, err := load(t, least+"atomic:\nignore:\n")
	if err != nil || !reflect.DeepEqual(f.Rules(), models.Rules{}) || f.Consumer.Protocol != "stdio" {
		t.Errorf("got %+v, %v", f, err)
	}
}

func TestMistakes(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for _, c := range [][2]string{
		{"# nothing\n", `: the file is empty`},
		{"just words\n", `:1: expected keys such as schema`},
		{"events: e\n", `: schema: this key is required`},
		{"schema: s\nevents: e\nconsumer: {}", `:3: consumer.command: this key is required`},
		{least + "migrate: [m]", `:5: migrate: give schema or migrate, not both`},
		{least + "Must-Apply: true", `:5: unknown key "Must-Apply": did you mean "must_apply"`},
		{least + "timeout: 5s", `:5: unknown key "timeout": it belongs directly under consumer`},
		{least + "  ignore: [a]", `:5: unknown key "consumer.ignore": it belongs at the top`},
		{least + "event: {qq: 1}", `:5: unknown key "event.qq": the keys here are envelope, id, key`},
		{least + "chores:\n- {name: a, sql: SELECT a, b FROM t}", `:6: unknown key "chores.0.b FROM t": .* put quotes`},
		{least + "events: other", `:5: events is already set on line 2`},
		{least + "  timeout: 5", `:5: consumer.timeout: expected a duration .*, not "5"`},
		{least + "max_delay: 3d", `:5: max_delay: expected a duration`},
		{least + "max_delay: -3h", `:5: max_delay: expected a duration`},
		{least + "max_attempts: 2.5", `:5: max_attempts: expected a whole number above 0`},
		{least + "max_attempts: '4'", `:5: max_attempts: .* remove the quotes`},
		{"schema: s\nseed:\u00a0s\nevents: e", `:2: not valid YAML: .* no-break space`},
		{"```yaml\n" + least + "```", `:1: not valid YAML: .* Markdown`},
		{least + "  batch: 0", `:5: consumer.batch: expected a whole number above 0`},
		{least + "redis: maybe", `:5: redis: expected true or false`},
		{least + "migrate: npm run migrate", `:5: migrate: expected a list with an entry for each word`},
		{least + "  workers: [celery, worker]", `:5: consumer.workers.0: expected a list`},
		{least + "  env: [A=1]", `:5: consumer.env: expected a mapping`},
		{least + "  env: {A=1}", `:5: consumer.env: "A=1" is not the name of a variable`},
		{least + "  env: {DSN: ${DATABASE_URL}}", `:5: not valid YAML: .* put quotes around a value that holds \$`},
		{least + "\tbatch: 2", `:5: not valid YAML: .* spaces, not tabs`},
		{least + "ignore:\n- a\n-\n", `:7: ignore.1: the entry is empty`},
		{least + "ordering: fifo", `:5: ordering: "fifo" is neither none nor per-key`},
		{least + "  protocol: grpc", `:5: consumer.protocol: "grpc" is not one of stdio, amqp`},
		{least + "  protocol: stdio\n  http: {}", `:6: consumer.http: a consumer has one protocol`},
		{least + "invariants:\n- name: a", `:6: invariants.0: each entry needs a name and its sql`},
		{least + "  env: {U: real}\neffects: [{name: a, env: U}]", `:5: consumer.env.U: this would send the calls .* past its stub`},
		{least + "seed: .", `:5: seed: \.: `},
		{least + "event: {key: user}", `:2: events: events.jsonl: no event has a key at "user"`},
		{least + "---\n" + least, `:5: a second document`},
		{least + "# caf\xe9", `:5: this is not UTF-8`},
		{strings.Repeat("#\n", 1<<20), `: the file is over the limit of 1 MiB`},
		{bomb, `:\d+: with its aliases written out, the YAML is over the limit`},
		{"a: &a [*a]", `:1: the YAML is nested more than 32 deep`},
		{"a: " + strings.Repeat("[", 500000), `: the YAML is nested more than 32 deep`},
	} {
		if _, err := load(t, c[0]); err == nil || !regexp.MustCompile(`^r\.yaml`+c[1]).MatchString(err.Error()) {
			t.Errorf("%.80q:\ngot  %v\nwant %s", strings.TrimPrefix(c[0], least), err, c[1])
		}
	}
}
