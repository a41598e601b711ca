package webhook_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/redeliver/redeliver/internal/testenv"
	"github.com/redeliver/redeliver/targets/command"
	"github.com/redeliver/redeliver/targets/webhook"
)

func TestProvidersOwnLibrariesAcceptTheSignatures(t *testing.T) {
	testenv.Slow(t)
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/providers")); err != nil {
		t.Fatal(err)
	}
	install := exec.CommandContext(t.Context(), testenv.Program(t, "npm"), "ci", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund")
	if output, err := install.CombinedOutput(); err != nil {
		testenv.Missing(t, "npm ci: %v\n%s", err, output)
	}
	const secret = "whsec_c2VjcmV0IG9mIHRoZSB0ZXN0cw=="
	spec := command.Spec{Command: []string{"node", "server.js"}, Dir: dir, Env: map[string]string{"SECRET": secret}}
	for _, scheme := range []webhook.Scheme{webhook.Stripe, webhook.GitHub, webhook.Shopify, webhook.StandardWebhooks} {
		for secret, want := range map[string]int{secret: 200, "whsec_d3Jvbmc=": 401} {
			in := start(t, spec, webhook.Options{Path: "/" + string(scheme), Sign: &webhook.Signature{Scheme: scheme, Secret: secret}})
			a := deliver(t, in, "{\"id\": \"e0\",\n \"name\": \"Zoë <&>\"}")[0]
			if a.Status != want || want == 200 && string(a.Response) != `"e0"` {
				t.Errorf("%s with %s: got %d %s, want %d", scheme, secret, a.Status, a.Response, want)
			}
		}
	}
}
