// Package webhook attaches an HTTP server. Each delivery is one POST to the port
// that the server is given in PORT, and a 2xx answer is an ack. Requests can be
// signed as a provider signs them, and an API can be held to the rules of the
// Idempotency-Key header.
package webhook

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/command"
)

// Options say what the requests look like and how their answers are read.
type Options struct {
	// Path is where deliveries are posted. The default is /.
	Path string
	// Ready is a path that answers a GET with 2xx once the server is up. By
	// default it is up when the port accepts.
	Ready string
	// Reject lists the statuses that are a final no. Any other but 2xx is a nack.
	Reject []int
	// Headers go with each request, under the event's own. ${EVENT_ID} and
	// ${ATTEMPT} expand in them, and ${EVENT_ID} in Path.
	Headers map[string]string
	// Sign signs each attempt afresh.
	Sign *Signature
	// Idempotency holds the server to the rules of the Idempotency-Key header.
	Idempotency *Idempotency
	// Batch posts every delivery as an array of bodies. Set it when Rules.Batch is
	// above 1. The status answers them all, or a 207 with {"answers": [...]} each.
	Batch bool `yaml:"-"`
}

// An OptionError is a mistake in one of the Options.
type OptionError struct {
	// Option is a dotted path in lower case, such as sign.scheme.
	Option  string
	Problem string
}

func (e *OptionError) Error() string { return e.Option + ": " + e.Problem }

func mistake(option, format string, args ...any) error {
	return &OptionError{option, fmt.Sprintf(format, args...)}
}

// Validate returns an *OptionError for a mistake. Start does so too.
func (o Options) Validate() error {
	for _, p := range [][2]string{{"path", o.Path}, {"ready", o.Ready}} {
		if _, err := url.ParseRequestURI(p[1]); p[1] != "" && (err != nil || p[1][0] != '/') {
			return mistake(p[0], "%q is not a path such as /webhooks; redeliver chooses the host and the port", p[1])
		}
	}
	for _, status := range o.Reject {
		if status < 300 || status > 599 {
			return mistake("reject", "%d is not a status from 300 to 599", status)
		}
	}
	for name, value := range o.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return mistake("headers."+name, "the name or the value has a character that a header cannot hold")
		}
	}
	if o.Sign != nil {
		if _, err := o.Sign.key(); err != nil {
			return err
		}
	}
	if o.Idempotency != nil {
		return o.Idempotency.validate(o.Batch)
	}
	return nil
}

// New returns a target that runs spec.
func New(spec command.Spec, options Options) targets.Target {
	return &target{spec: spec, Options: options}
}

type target struct {
	spec command.Spec
	Options
	traffic traffic
}

func (t *target) Traits() targets.Traits {
	traits := t.spec.Traits()
	traits.SilenceHint = "the server took the request and sent no complete response: end the response on every path, or raise the timeout"
	if t.Idempotency != nil {
		traits.SameResponse = true
		traits.NotObserved = t.Idempotency.notObserved()
	}
	return traits
}

// idle is how long a connection is kept. It is below the keep-alive of common
// servers, so that none closes a connection just as a request is sent on it.
const idle = time.Second

func (t *target) Start(ctx context.Context, env targets.Env) (targets.Instance, error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	port, err := reservePort()
	if err != nil {
		return nil, err
	}
	in := &instance{target: t, port: port, database: env.DirectURL}
	if in.Group, err = t.spec.Start(env, map[string]string{"PORT": strconv.Itoa(port.number)}); err != nil {
		port.release()
		return nil, err
	}
	// A bare transport follows no redirect and uses no proxy.
	in.transport = &http.Transport{DialContext: in.dial, DisableCompression: true, IdleConnTimeout: idle, MaxIdleConnsPerHost: 64}
	if err := in.awaitReady(ctx); err != nil {
		in.Kill()
		return nil, err
	}
	return in, nil
}

type instance struct {
	*command.Group
	target    *target
	port      port
	database  string
	transport *http.Transport
}

func (in *instance) Deliver(ctx context.Context, batch []models.Message) ([]models.Answer, error) {
	t := in.target
	if t.Idempotency != nil {
		return in.deliverKeyed(ctx, batch)
	}
	r, err := in.post(ctx, batch, nil)
	if err != nil {
		return nil, err
	}
	return r.answers(t.Options, len(batch))
}

func (in *instance) Kill() {
	in.Group.Kill()
	in.transport.CloseIdleConnections()
	in.port.release()
}

func (in *instance) url(path string) string {
	return "http://127.0.0.1:" + strconv.Itoa(in.port.number) + "/" + strings.TrimPrefix(path, "/")
}
