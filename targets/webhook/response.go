package webhook

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/internal/reply"
)

// maxResponse is how much of a response's body is read.
const maxResponse = 4 << 20

type response struct {
	status int
	header http.Header
	body   []byte
}

func (r response) ok() bool { return r.status/100 == 2 }

// answers reads the response to a delivery of n messages.
func (r response) answers(o Options, n int) ([]models.Answer, error) {
	if r.status == http.StatusMultiStatus && (o.Batch || n > 1) {
		return reply.Parse(r.body, n)
	}
	return reply.All(r.answer(o), n), nil
}

func (r response) answer(o Options) models.Answer {
	a := models.Answer{Outcome: models.Ack, Status: r.status, Response: bytes.TrimSpace(r.body)}
	if len(a.Response) > 0 && !json.Valid(a.Response) {
		a.Response, _ = json.Marshal(string(r.body))
	}
	switch {
	case slices.Contains(o.Reject, r.status):
		a.Outcome, a.Detail = models.Reject, r.summary()
	case !r.ok():
		a.Outcome, a.Detail = models.Nack, r.summary()+r.cure(o)
	}
	return a
}

// summary gives the status and the start of the body on one line.
func (r response) summary() string {
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.status, http.StatusText(r.status)))
	if words := strings.Fields(fmt.Sprintf("%.200s", r.body)); len(words) > 0 {
		return status + " (" + strings.Join(words, " ") + ")"
	}
	return status
}

// cure names the setting that most often lies behind a status.
func (r response) cure(o Options) string {
	denied := r.status == http.StatusUnauthorized || r.status == http.StatusForbidden
	switch {
	case o.Sign != nil && (denied || r.status == http.StatusBadRequest):
		return ": check that http.sign has the scheme and the secret that the server expects, and that the server verifies the raw body"
	case r.status == http.StatusForbidden:
		return ": set http.sign or http.headers to what the server expects, and exempt the path from CSRF and host checks"
	case denied:
		return ": the server wants credentials; set http.sign for a signed webhook, or an Authorization header in http.headers"
	case r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed:
		return fmt.Sprintf(": set http.path to a path that takes a POST; it is %q", "/"+strings.TrimPrefix(o.Path, "/"))
	case r.status/100 == 3:
		return fmt.Sprintf(": redirects are not followed; correct http.path, or turn off the redirect to %q", r.header.Get("Location"))
	case r.status == http.StatusBadRequest:
		return ": if the server verifies signatures, set http.sign; if this is a final no, list the status in http.reject"
	case r.status/100 == 4 && r.status != http.StatusConflict && r.status != http.StatusTooManyRequests:
		return ": if this is a final no, list the status in http.reject"
	}
	return ""
}
