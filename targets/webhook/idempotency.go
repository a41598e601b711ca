package webhook

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"golang.org/x/net/http/httpguts"

	"github.com/redeliver/redeliver/models"
)

// A Profile is a set of rules for the Idempotency-Key header.
type Profile string

// The profiles.
const (
	// IETF follows draft-ietf-httpapi-idempotency-key-header: the key is a quoted
	// string, and a changed payload gets 422.
	IETF Profile = "ietf"
	// StripeRules follows Stripe's API v1: the key is bare, a changed payload gets
	// 400, and a 5xx marked Idempotent-Replayed is final.
	StripeRules Profile = "stripe"
)

// Idempotency makes each event a request whose key is the event's id. A 4xx that
// judges the request is then a final answer, which repeats must get too.
type Idempotency struct {
	Profile Profile
	// Header carries the key. The default is Idempotency-Key.
	Header string
	// Change is the dotted path of a number, string or boolean that every body has.
	// It is altered to see that a changed payload is refused. Unset, that is not checked.
	Change string
	// Required checks that a request with no key gets 400.
	Required bool
}

func (i *Idempotency) validate(batch bool) error {
	switch {
	case i.Profile != IETF && i.Profile != StripeRules:
		return mistake("idempotency.profile", "%q is neither ietf nor stripe", i.Profile)
	case !httpguts.ValidHeaderFieldName(i.header()):
		return mistake("idempotency.header", "%q is not the name of a header", i.Header)
	case batch:
		return mistake("idempotency", "a key belongs to one request, so it does not go with batches")
	}
	return nil
}

func (i *Idempotency) header() string { return cmp.Or(i.Header, "Idempotency-Key") }

func (i *Idempotency) notObserved() []string {
	if i.Change == "" {
		return []string{"whether a changed payload is refused (idempotency.change names no field)"}
	}
	return nil
}

// keyed returns what puts the key into a request.
func (i *Idempotency) keyed(key string) func(http.Header) {
	if i.Profile == IETF {
		key = strconv.QuoteToASCII(key) // for printable ASCII, a Structured Field string
	}
	return func(h http.Header) { h.Set(i.header(), key) }
}

// final reports whether an answer that is no 2xx would come again however often the request did.
func (i *Idempotency) final(r response) bool {
	if r.status >= 500 {
		return i.Profile == StripeRules && r.header.Get("Idempotent-Replayed") == "true"
	}
	return r.status >= 400 && !transient(r.status) &&
		!slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed}, r.status)
}

func transient(status int) bool {
	return status >= 500 || slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly, http.StatusTooManyRequests}, status)
}

// deliverKeyed makes a delivery and holds its answer to the rules that the
// properties do not cover. It blames the API only in a trial with no faults.
func (in *instance) deliverKeyed(ctx context.Context, batch []models.Message) ([]models.Answer, error) {
	rules, m := in.target.Idempotency, batch[0]
	if err := rules.validate(len(batch) > 1); err != nil {
		return nil, err
	}
	probes, err := rules.probes(m)
	if err != nil {
		return nil, err
	}
	traffic := &in.target.traffic
	flight := traffic.enter(in.database, m.ID)
	defer traffic.leave(flight)
	r, err := in.post(ctx, batch, rules.keyed(m.ID))
	if err != nil {
		return nil, err
	}
	a := r.answer(in.target.Options)
	if rules.final(r) {
		a.Outcome, a.Detail = models.Reject, r.summary()
	}
	switch met := traffic.met(flight); {
	case !m.Calm:
	case r.status >= 500 && met == company{twin: true}:
		a.Breach = fmt.Sprintf("a request that overlapped another with the key %s got %s, not 409 or the same answer", m.ID, r.summary())
	case r.ok() && m.Attempt > 1 && met == company{}:
		// Only a repeat is probed, so the clean runs that serve as references never are.
		a.Breach = in.probe(ctx, probes, flight)
	}
	return []models.Answer{a}, nil
}

// A probe is a misuse of a key, and the status that must refuse it.
type probe struct {
	what    string
	message models.Message
	finish  func(http.Header)
	want    int
}

func (i *Idempotency) probes(m models.Message) ([]probe, error) {
	var probes []probe
	if i.Change != "" {
		p := probe{fmt.Sprintf("a request that reused the key %s with %s changed", m.ID, i.Change), m, i.keyed(m.ID), http.StatusUnprocessableEntity}
		if i.Profile == StripeRules {
			p.want = http.StatusBadRequest
		}
		var ok bool
		if p.message.Body, ok = alter(m.Body, i.Change); !ok {
			return nil, fmt.Errorf("event %s has no number, string or boolean at %q: set idempotency.change to a field that every body has", m.ID, i.Change)
		}
		probes = append(probes, p)
	}
	if i.Required {
		probes = append(probes, probe{"a request with no " + i.header(), m, func(h http.Header) { h.Del(i.header()) }, http.StatusBadRequest})
	}
	return probes, nil
}

// probe returns the first breach that the probes find.
func (in *instance) probe(ctx context.Context, probes []probe, flight *flight) string {
	for _, p := range probes {
		r, err := in.post(ctx, []models.Message{p.message}, p.finish)
		switch alone := in.target.traffic.met(flight) == (company{}); {
		case ctx.Err() != nil, !alone && (err != nil || transient(r.status)):
			return ""
		case err != nil:
			return fmt.Sprintf("%s got no answer, and must get %d: %v", p.what, p.want, err)
		case r.status != p.want:
			return fmt.Sprintf("%s got %s, not %d", p.what, r.summary(), p.want)
		}
	}
	return ""
}
