package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/redeliver/redeliver/models"
)

// post sends a delivery. A batch goes under the headers of its first message,
// with the ids of all. finish, if set, has the last word on the headers.
func (in *instance) post(ctx context.Context, batch []models.Message, finish func(http.Header)) (response, error) {
	o := in.target.Options
	m := batch[0]
	if o.Batch || len(batch) > 1 {
		ids, bodies := make([]string, len(batch)), make([]string, len(batch))
		for i, each := range batch {
			ids[i], bodies[i] = each.ID, string(each.Body)
		}
		m.ID, m.Body = strings.Join(ids, ","), []byte("["+strings.Join(bodies, ",")+"]")
	}
	path := strings.ReplaceAll(o.Path, "${EVENT_ID}", strings.ReplaceAll(url.QueryEscape(m.ID), "+", "%20"))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, in.url(path), nil)
	if err != nil {
		return response{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if o.Sign != nil {
		o.Sign.identify(request.Header, m.ID)
	}
	o.addHeaders(request, &m)
	body := payload(m.Body, request.Header.Get("Content-Type"))
	if o.Sign != nil {
		o.Sign.sign(request.Header, body, time.Now())
	}
	if finish != nil {
		finish(request.Header)
	}
	// With a body that it cannot rewind, net/http never sends a request again by itself.
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return in.send(request)
}

// addHeaders sets the configured headers and then, if there is a message, its own.
func (o Options) addHeaders(request *http.Request, m *models.Message) {
	if m == nil {
		m = &models.Message{Event: models.Event{ID: "ready"}}
	}
	for name, value := range o.Headers {
		request.Header.Set(name, strings.NewReplacer("${EVENT_ID}", m.ID, "${ATTEMPT}", strconv.Itoa(m.Attempt)).Replace(value))
	}
	for name, value := range m.Headers {
		request.Header.Set(name, value)
	}
	request.Header.Del("Accept-Encoding") // a recorded request may have it, and answers are compared as text
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
}

// payload returns the bytes to send. A body that is a JSON string stands for its
// text when the content type is not JSON, as for a form.
func payload(body []byte, contentType string) []byte {
	var text string
	if !strings.Contains(strings.ToLower(contentType), "json") && json.Unmarshal(body, &text) == nil {
		return []byte(text)
	}
	return body
}

// dying is how long a process may take to be seen dead after its connections broke.
const dying = 25 * time.Millisecond

func (in *instance) send(request *http.Request) (response, error) {
	r, err := in.exchange(request)
	if err == nil {
		return r, nil
	}
	// If the server died, Done must be closed before the delivery returns. One that still accepts is alive.
	ctx := request.Context()
	select {
	case <-in.Done():
	case <-ctx.Done():
	case <-time.After(dying):
		if conn, err := in.dial(ctx, "", ""); err == nil {
			_ = conn.Close()
		}
	}
	return response{}, in.exitOr(fmt.Errorf("no complete response came: %w", err))
}

func (in *instance) exchange(request *http.Request) (response, error) {
	r, err := in.transport.RoundTrip(request)
	if err != nil {
		return response{}, err
	}
	defer func() { _ = r.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(r.Body, maxResponse))
	return response{status: r.StatusCode, header: r.Header, body: body}, err
}
