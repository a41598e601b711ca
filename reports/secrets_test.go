package reports_test

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/url"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports"
)

func TestSecretsAppearNowhere(t *testing.T) {
	const secret = `Zq7vK2/xW9+p'"&<é mT4hR8`
	inJSON, _ := json.Marshal(secret)
	for name, c := range map[string]struct{ secret, written, trace string }{
		"as it is":         {secret, "key=" + secret, "zq7vk2"},
		"in JSON":          {secret, string(inJSON), "zq7vk2"},
		"in SQL":           {secret, strings.ReplaceAll(secret, "'", "''"), "zq7vk2"},
		"in a query":       {secret, url.QueryEscape(secret), "zq7vk2"},
		"in hex":           {secret, hex.EncodeToString([]byte(secret)), hex.EncodeToString([]byte("Zq7vK2"))},
		"in basic auth":    {secret, base64.StdEncoding.EncodeToString([]byte("u:x" + secret)), base64.StdEncoding.EncodeToString([]byte("Zq7vK2"))},
		"short":            {"hunt3r", "pw\nhunt3r,", "hunt3r"},
		"a line of a key":  {"-----BEGIN-----\nMIIEvQIBADANBg\n-----END-----", "bad line MIIEvQIBADANBg", "MIIEvQ"},
		"inside a secret":  {"amqp://app:pw%2Fr4bbit@mq/", "login with pw/r4bbit failed", "r4bbit"},
		"in any URL":       {"", "dial postgres://app:n0t@listed@db:5432/x", "listed"},
		"with no user":     {"", "redis://:unlisted@cache", "unlisted"},
		"in a parameter":   {"", "jdbc:postgresql://db/x?user=a&password=unlisted&ssl=1", "unlisted"},
		"in a keyword DSN": {"", "host=db user=a password=unlisted", "unlisted"},
	} {
		t.Run(name, func(t *testing.T) {
			o := reports.Options{Secrets: []string{c.secret}}
			r := saying(c.written)
			all := everything(t, r, o)
			all["error"] = reports.Error(errors.New(c.written), o)
			for file, content := range all {
				if i := strings.Index(strings.ToLower(content), strings.ToLower(c.trace)); i >= 0 {
					t.Errorf("%s: %.80s", file, content[max(i-30, 0):])
				}
			}
			if v := r.Violations[0]; v.Message != c.written || v.History.Steps[1].Args[0] != c.written {
				t.Error("the caller's result was changed")
			}
		})
	}
}

func TestCommonValuesLeaveTheReportWhole(t *testing.T) {
	o := reports.Options{Dir: "out"}
	want := everything(t, raced(), o)
	o.Secrets = []string{"", " ", "1", "10", "e1", "true", "8080", "coun", "duplicate", "fail", "exactly-once"}
	for name, got := range everything(t, raced(), o) {
		if got != want[name] {
			t.Errorf("%s changed:\n%.2000s", name, got)
		}
	}
}

func TestReplayWithSecretsIsExactOnceRevealed(t *testing.T) {
	secrets := []string{"tenant-Acme", "90210777", "worker"}
	r := saying("tenant-Acme")
	plan := &r.Violations[0].History.Plan
	plan.Events[0].Body = json.RawMessage(`{"org":90210777,"note":"a worker of tenant-Acme <b>"}`)
	plan.Victim = models.WorkerActor(1)

	// A merge writes again what it has read, with no secrets at hand.
	first, merged := t.TempDir(), t.TempDir()
	check(t, reports.Write(first, &r, reports.Options{Secrets: secrets}))
	back := must(reports.Read(first))(t)
	check(t, reports.Write(merged, &back, reports.Options{}))

	for _, dir := range []string{first, merged} {
		saved := must(reports.ReadReplay(filepath.Join(dir, r.Violations[0].Replay)))(t)
		if got := must(reports.Reveal(saved, append([]string{"added later"}, secrets...)))(t); !reflect.DeepEqual(got.Plan, *plan) {
			t.Errorf("got  %+v\nwant %+v", got.Plan, *plan)
		}
		if _, err := reports.Reveal(saved, secrets[1:]); err == nil {
			t.Error("a plan that lacks a secret was accepted")
		}
	}
}
