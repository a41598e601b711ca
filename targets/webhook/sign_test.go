package webhook

import (
	"net/http"
	"testing"
	"time"
)

func TestSignatureVectors(t *testing.T) {
	for _, c := range []struct {
		Signature
		id, body, header, want string
	}{
		// From GitHub's "Validating webhook deliveries".
		{Signature{GitHub, "It's a Secret to Everybody"}, "", "Hello, World!",
			"X-Hub-Signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"},
		// From the tests of the Standard Webhooks libraries.
		{Signature{StandardWebhooks, "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"}, "msg_p5jXN8AQM9LWM0D4loKWxJek", `{"test": 2432232314}`,
			"Webhook-Signature", "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="},
		// Made by generateTestHeaderString of stripe-node 23.4.0.
		{Signature{Stripe, "whsec_test"}, "", `{"id":"evt_1"}`,
			"Stripe-Signature", "t=1614265330,v1=347e9afe3d74ec4c5cbefd270edc9246513ae3da7b375223e302560fbd4146eb"},
	} {
		h := http.Header{}
		c.identify(h, c.id)
		c.sign(h, []byte(c.body), time.Unix(1614265330, 0))
		if got := h.Get(c.header); got != c.want {
			t.Errorf("%s: got %s, want %s", c.Scheme, got, c.want)
		}
	}
}
