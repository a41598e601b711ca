package webhook_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/command"
	"github.com/redeliver/redeliver/targets/webhook"
)

// TestMain makes the test binary a server when it is run as one.
func TestMain(m *testing.M) {
	var handler http.Handler
	switch server := os.Getenv("TEST_SERVER"); server {
	case "":
		m.Run()
		return
	case "exits":
		os.Exit(5)
	case "deaf":
		time.Sleep(time.Hour)
	case "puppet":
		handler = puppet()
	default:
		handler = newAPI(server)
	}
	panic(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), handler))
}

func server(name string) command.Spec {
	return command.Spec{Command: []string{os.Args[0]}, Env: map[string]string{"TEST_SERVER": name}}
}

// puppet does what the path or the body says.
func puppet() http.Handler {
	var requests, probes atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, _ *http.Request) {
		if probes.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("POST /probes", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, probes.Load()) })
	mux.HandleFunc("POST /port", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Getenv("PORT")) })
	mux.HandleFunc("POST /echo/", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %s %s", r.RequestURI, r.Header.Get("A"), r.Header.Get("B"), body)
	})
	mux.HandleFunc("POST /status/{status}", func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.PathValue("status"))
		w.Header().Set("Location", "/port")
		w.WriteHeader(status)
		fmt.Fprint(w, r.URL.Query().Get("body"))
	})
	mux.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) {
		n := requests.Add(1)
		switch body, _ := io.ReadAll(r.Body); string(body) {
		case `"die"`:
			os.Exit(3)
		case `"drop"`:
			panic(http.ErrAbortHandler)
		}
		_, port, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprintf(w, "[%d,%s]", n, port)
	})
	return mux
}

func start(t *testing.T, spec command.Spec, options webhook.Options) targets.Instance {
	t.Helper()
	in, err := webhook.New(spec, options).Start(t.Context(), targets.Env{Log: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Kill)
	return in
}

func messages(bodies ...string) (batch []models.Message) {
	for i, body := range bodies {
		batch = append(batch, models.Message{Event: models.Event{ID: fmt.Sprint("e", i), Body: json.RawMessage(body)}, Attempt: 2})
	}
	return batch
}

func deliver(t *testing.T, in targets.Instance, bodies ...string) []models.Answer {
	t.Helper()
	answers, err := in.Deliver(t.Context(), messages(bodies...))
	if err != nil {
		t.Fatal(err)
	}
	return answers
}

func TestRequest(t *testing.T) {
	const body = "{\"n\": 12345678901234567890123,\n \"s\": \"<é>\"}"
	for _, c := range []struct {
		event models.Event
		batch bool
		want  string
	}{
		{models.Event{ID: "a/b c", Body: []byte(body)}, false, "/echo/a%2Fb%20c a/b c#2 b " + body},
		{models.Event{ID: "x", Body: []byte(body)}, true, "/echo/x x#2 b [" + body + "]"},
		{models.Event{ID: "x", Body: []byte(`"a=1"`), Headers: map[string]string{"b": "own"}}, false, `/echo/x x#2 own "a=1"`},
		{models.Event{ID: "x", Body: []byte(`"a=1"`), Headers: map[string]string{"content-type": "text/plain"}}, false, `/echo/x x#2 b a=1`},
	} {
		in := start(t, server("puppet"), webhook.Options{Path: "/echo/${EVENT_ID}", Batch: c.batch, Headers: map[string]string{"A": "${EVENT_ID}#${ATTEMPT}", "B": "b"}})
		answers, err := in.Deliver(t.Context(), []models.Message{{Event: c.event, Attempt: 2}})
		var got string
		if err != nil || json.Unmarshal(answers[0].Response, &got) != nil || got != c.want {
			t.Errorf("got %q, %v, want %q", got, err, c.want)
		}
	}
}

func TestStatuses(t *testing.T) {
	for _, c := range []struct{ path, answers, detail string }{
		{"/status/204", "ack 204 ;", ""},
		{`/status/201?body={"a":1}`, `ack 201 {"a":1};`, ""},
		{"/status/422?body=no", `reject 422 "no";`, "HTTP 422 Unprocessable Entity (no)"},
		{"/status/500", "nack 500 ;", "HTTP 500"},
		{"/status/307", "nack 307 ;", "redirects are not followed"},
		{"/status/401", "nack 401 ;", "http.sign"},
		{"/status/404", "nack 404 ;", "http.path"},
		{`/status/200?body=1`, "ack 200 ;ack 200 ;", ""},
		{`/status/207?body={"answers":[{"ack":true,"response":1},{"reject":true}]}`, "ack 0 1;reject 0 ;", ""},
	} {
		in := start(t, server("puppet"), webhook.Options{Path: c.path, Reject: []int{422}})
		var got, detail string
		for _, a := range deliver(t, in, []string{"1", "2"}[:strings.Count(c.answers, ";")]...) {
			got += fmt.Sprintf("%s %d %s;", a.Outcome, a.Status, a.Response)
			detail += a.Detail
		}
		if got != c.answers || !strings.Contains(detail, c.detail) {
			t.Errorf("%s: got %s %q, want %s %q", c.path, got, detail, c.answers, c.detail)
		}
	}
}

// net/http would by itself repeat a request with this header that a kept connection dropped.
func TestDroppedRequestIsNotSentAgain(t *testing.T) {
	in := start(t, server("puppet"), webhook.Options{Headers: map[string]string{"Idempotency-Key": "k"}})
	deliver(t, in, "1")
	if _, err := in.Deliver(t.Context(), messages(`"drop"`)); err == nil {
		t.Error("a dropped request was answered")
	}
	if got := string(deliver(t, in, "1")[0].Response); !strings.HasPrefix(got, "[3,") {
		t.Errorf("the server counts %s, not 3 requests", got)
	}
}

func TestConnectionsAreKept(t *testing.T) {
	in := start(t, server("puppet"), webhook.Options{})
	ports := map[string]bool{}
	for range 50 {
		_, port, _ := strings.Cut(string(deliver(t, in, "1")[0].Response), ",")
		ports[port] = true
	}
	if len(ports) > 25 {
		t.Errorf("50 deliveries took %d connections", len(ports))
	}
}

func TestDeathInADelivery(t *testing.T) {
	in := start(t, server("puppet"), webhook.Options{})
	if _, err := in.Deliver(t.Context(), messages(`"die"`)); err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("got %v", err)
	}
	select {
	case <-in.Done():
	default:
		t.Error("Done is still open")
	}
}

func TestReadyPathIsAwaited(t *testing.T) {
	in := start(t, server("puppet"), webhook.Options{Path: "/probes", Ready: "/ready"})
	if got := string(deliver(t, in, "1")[0].Response); got != "3" {
		t.Errorf("the delivery came after %s probes, not 3", got)
	}
}

func TestServerThatDoesNotStart(t *testing.T) {
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	for name, c := range map[string]struct {
		ctx  context.Context
		want string
	}{"exits": {t.Context(), "exit status 5"}, "deaf": {soon, "given in PORT"}} {
		_, err := webhook.New(server(name), webhook.Options{}).Start(c.ctx, targets.Env{Log: io.Discard})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestEachInstanceHasItsOwnPort(t *testing.T) {
	var starts sync.WaitGroup
	var ports sync.Map
	for range 16 {
		starts.Go(func() {
			port := string(deliver(t, start(t, server("puppet"), webhook.Options{Path: "/port"}), "1")[0].Response)
			if _, taken := ports.LoadOrStore(port, true); taken {
				t.Errorf("two instances answer on port %s", port)
			}
		})
	}
	starts.Wait()
}
