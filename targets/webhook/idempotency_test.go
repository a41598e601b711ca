package webhook_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redeliver/redeliver/harness"
	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/webhook"
)

func TestIdempotency(t *testing.T) {
	for _, c := range []struct {
		api      string
		property models.Property // none for an API that conforms
		message  string
	}{
		{"waits", "", ""},
		{"conflicts", "", ""},
		{"lease", "", ""},
		{"stripe, conflicts", "", ""},
		{"stripe, stores a 500, names it", "", ""},
		{"stripe, stores a 500", models.ExactlyOnce, ""},
		{"forgets the answer", models.SameResponse, ""},
		{"overlap fails", models.SameResponse, "not 409 or the same answer"},
		{"ignores the payload", models.SameResponse, "amount changed got HTTP 201"},
		{"mismatch is 409", models.SameResponse, "not 422"},
		{"stripe, mismatch is 409", models.SameResponse, "not 400"},
		{"key optional", models.SameResponse, "no Idempotency-Key"},
		{"claim commits first", models.Completes, ""},
		{"charge commits first", models.ExactlyOnce, ""},
	} {
		t.Run(c.api, func(t *testing.T) {
			if c.api != "conflicts" && c.api != "ignores the payload" {
				testenv.Slow(t)
			}
			t.Parallel()
			rules := &webhook.Idempotency{Profile: webhook.IETF, Change: "amount", Required: true}
			if strings.HasPrefix(c.api, "stripe") {
				rules.Profile = webhook.StripeRules
			}
			var promises harness.Rules
			if strings.HasSuffix(c.api, "names it") {
				promises.DeadLetters, promises.Ignore = "SELECT key FROM keys WHERE status = 500", []string{"keys"}
			}
			result, err := harness.Run(t.Context(), harness.Config[models.Event]{
				Rules:  promises,
				Target: webhook.New(server(c.api), webhook.Options{Idempotency: rules}),
				Schema: apiSchema,
				Events: []models.Event{{ID: "k1", Body: []byte(`{"amount": 20}`)}, {ID: "k2", Body: []byte(`{"amount": 5000}`)}},
				Depth:  1, Samples: -1, Workers: 1, Budget: 10 * time.Minute,
			})
			if err != nil {
				t.Fatal(err)
			}
			found := slices.ContainsFunc(result.Violations, func(v models.Violation) bool {
				return v.Property == c.property && strings.Contains(v.Message, c.message)
			})
			if c.property == "" && result.Verdict != models.Pass || c.property != "" && !found {
				t.Errorf("got %s %s, want %s %q", result.Verdict, result.Cause, c.property, c.message)
				for _, v := range result.Violations {
					t.Log(v.Property, v.Kind, v.Faults, v.Message)
				}
			}
		})
	}
}
