package webhook

import (
	"crypto/hmac"
	"crypto/sha1" // GitHub still sends this signature beside the newer one
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A Scheme is one provider's way of signing a webhook.
type Scheme string

// The schemes.
const (
	Stripe           Scheme = "stripe"
	GitHub           Scheme = "github"
	Shopify          Scheme = "shopify"
	StandardWebhooks Scheme = "standard-webhooks"
)

// A Signature says how requests are signed.
type Signature struct {
	Scheme Scheme
	// Secret is the one that the server verifies with, as the provider shows it.
	Secret string
}

// key returns the bytes that the secret stands for.
func (s *Signature) key() ([]byte, error) {
	if s.Secret == "" {
		return nil, mistake("sign.secret", "give the secret that the server verifies with")
	}
	switch s.Scheme {
	case Stripe, GitHub, Shopify:
		return []byte(s.Secret), nil
	case StandardWebhooks:
		key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(s.Secret, "whsec_"), "="))
		if err != nil {
			return nil, mistake("sign.secret", "a Standard Webhooks secret is whsec_ followed by base64")
		}
		return key, nil
	}
	return nil, mistake("sign.scheme", "%q is not one of stripe, github, shopify and standard-webhooks", s.Scheme)
}

// identify sets the provider's id headers, and the others that its library
// demands. Configured headers override them. Stripe's id is in the body.
func (s *Signature) identify(h http.Header, id string) {
	switch s.Scheme {
	case GitHub:
		h.Set("X-GitHub-Delivery", id)
	case Shopify:
		h.Set("X-Shopify-Webhook-Id", id)
		h.Set("X-Shopify-Event-Id", id)
		h.Set("X-Shopify-Topic", "orders/create")
		h.Set("X-Shopify-Shop-Domain", "example.myshopify.com")
		h.Set("X-Shopify-API-Version", "2026-01")
	case StandardWebhooks:
		h.Set("Webhook-Id", id)
	case Stripe:
	}
}

// sign replaces any signature that a recorded request came with.
func (s *Signature) sign(h http.Header, body []byte, now time.Time) {
	key, _ := s.key() // Start has validated it
	mac := func(algorithm func() hash.Hash, prefix string) []byte {
		m := hmac.New(algorithm, key)
		m.Write([]byte(prefix))
		m.Write(body)
		return m.Sum(nil)
	}
	at := strconv.FormatInt(now.Unix(), 10)
	switch s.Scheme {
	case Stripe:
		h.Set("Stripe-Signature", "t="+at+",v1="+hex.EncodeToString(mac(sha256.New, at+".")))
	case GitHub:
		h.Set("X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac(sha256.New, "")))
		h.Set("X-Hub-Signature", "sha1="+hex.EncodeToString(mac(sha1.New, "")))
	case Shopify:
		h.Set("X-Shopify-Hmac-Sha256", base64.StdEncoding.EncodeToString(mac(sha256.New, "")))
	case StandardWebhooks:
		h.Set("Webhook-Timestamp", at)
		h.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac(sha256.New, h.Get("Webhook-Id")+"."+at+".")))
	}
}
