package stub

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/redeliver/redeliver/models"
)

// A call is a request, written so that two that mean the same are equal.
type call struct {
	method, path, body string
	json               bool
	// key is the value of the dedupe header.
	key string
}

func newCall(r *http.Request, body []byte, dedupeHeader string) call {
	c := call{method: r.Method, path: r.URL.EscapedPath(), key: r.Header.Get(dedupeHeader)}
	if r.URL.RawQuery != "" {
		c.path += "?" + sortedForm(r.URL.RawQuery)
	}
	kind, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if boundary := params["boundary"]; boundary != "" { // drawn at random for each request
		body = bytes.ReplaceAll(body, []byte("--"+boundary), []byte("--boundary"))
	}
	switch {
	case !utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0:
		c.body = `\x` + hex.EncodeToString(body)
	case json.Valid(body): // whatever its type: curl and urllib call any body a form
		c.body, c.json = sortedJSON(body), true
	case kind == "application/x-www-form-urlencoded":
		c.body = sortedForm(string(body))
	default:
		c.body = string(body)
	}
	return c
}

func sortedForm(form string) string {
	values, err := url.ParseQuery(form)
	if err != nil {
		return form
	}
	return values.Encode()
}

// sortedJSON takes valid JSON, so neither coder can fail.
func sortedJSON(body []byte) string {
	var value any
	in := json.NewDecoder(bytes.NewReader(body))
	in.UseNumber()
	_ = in.Decode(&value)
	var text strings.Builder
	out := json.NewEncoder(&text)
	out.SetEscapeHTML(false)
	_ = out.Encode(value)
	return strings.TrimSpace(text.String())
}

func (c call) reads() bool {
	return c.method == http.MethodGet || c.method == http.MethodHead || c.method == http.MethodOptions
}

var (
	// idLike is a path segment with a digit, an escape or an @, or a long run of letters.
	idLike     = regexp.MustCompile(`[0-9%@]|[A-Za-z]{20}`)
	apiVersion = regexp.MustCompile(`^v[0-9][a-z0-9.]{0,7}$`)
)

func (c call) step(service string) models.Step {
	path, _, _ := strings.Cut(c.path, "?")
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if idLike.MatchString(segment) && !apiVersion.MatchString(segment) {
			segments[i] = ":id"
		}
	}
	start := service + " " + c.method + " "
	step := models.Step{Kind: models.Call, Text: start + c.path, Fingerprint: start + strings.Join(segments, "/")}
	switch {
	case c.key != "":
		step.Args = []string{c.body, c.key}
	case c.body != "":
		step.Args = []string{c.body}
	}
	return step
}
