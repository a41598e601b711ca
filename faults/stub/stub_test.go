package stub_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/redeliver/redeliver/faults"
	"github.com/redeliver/redeliver/faults/stub"
	"github.com/redeliver/redeliver/internal/scripted"
	"github.com/redeliver/redeliver/models"
)

func TestMain(m *testing.M) {
	// net/http lingers for half a second on a body that it refused.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("net/http.(*conn).closeWriteAndWait"))
}

func payments() *stub.Service {
	return stub.New(models.Effect{Name: "payments", DedupeHeader: "Idempotency-Key", Reply: []byte(`{"id":"ch_${CALL}"}`)})
}

func listen(t *testing.T, service *stub.Service, scheduler *scripted.Scheduler) *stub.Gate {
	t.Helper()
	gate, err := service.Listen(scheduler)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { gate.Close() })
	return gate
}

// send returns the status and the reply.
func send(gate *stub.Gate, line, body string, header ...string) (string, error) {
	method, path, _ := strings.Cut(line, " ")
	request, _ := http.NewRequest(method, gate.URL()+path, strings.NewReader(body))
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(reply)), err
}

func TestOneKeyCountsOnceAcrossInstancesUntilReset(t *testing.T) {
	var scheduler scripted.Scheduler
	service := payments()
	service.Reset(40)
	gates := []*stub.Gate{listen(t, service, &scheduler), listen(t, service, &scheduler)}
	for i, c := range []struct {
		line, key, id string
		took          bool
	}{
		{"POST /charges", "a", "40", true}, {"POST /charges", "a", "40", false}, {"GET /charges", "b", "0", false},
		{"POST /charges", "b", "41", true}, {"DELETE /charges", "", "42", true}, {"DELETE /charges", "", "43", true},
	} {
		reply, err := send(gates[i%2], c.line, "", "idempotency-key", c.key)
		steps := scheduler.Take()
		if err != nil || reply != `200 {"id":"ch_`+c.id+`"}` || len(steps) != 1 || steps[0].Wrote != c.took || steps[0].Committed != c.took {
			t.Errorf("%+v gave %s, %v, %+v", c, reply, err, steps)
		}
	}
	table := service.Table()
	service.Reset(1)
	if reply, _ := send(gates[0], "POST /charges", "", "Idempotency-Key", "a"); reply != `200 {"id":"ch_1"}` || len(service.Table().Rows) != 1 {
		t.Errorf("after Reset: %s, %v", reply, service.Table().Rows)
	}
	if table.Name != "effect payments" || table.Effect == nil || len(table.Rows) != 4 || table.Rows[0][0] != "40" {
		t.Errorf("table = %+v", table)
	}
}

func TestEqualCallsAreWrittenAlike(t *testing.T) {
	const form = "application/x-www-form-urlencoded"
	for _, c := range []struct{ contentType, body, cell, columnType string }{
		{"application/json", `{ "b": 12345678901234567890, "a": "<x>" }`, `{"a":"<x>","b":12345678901234567890}`, "jsonb"},
		{form, `{"a": 1}`, `{"a":1}`, "jsonb"},
		{form + "; charset=utf-8", "b=2&a=1", "a=1&b=2", "text"},
		{"text/plain", "b=2&a=1", "b=2&a=1", "text"},
		{"multipart/form-data; boundary=f00d", "--f00d\r\n\r\nhi\r\n--f00d--", "--boundary\r\n\r\nhi\r\n--boundary--", "text"},
		{"application/octet-stream", "\x00", `\x00`, "text"},
		{"", "", models.Null, "jsonb"},
	} {
		service := stub.New(models.Effect{Name: "bus"})
		reply, err := send(listen(t, service, &scripted.Scheduler{}), "PUT /a?y=1&x=2", c.body, "Content-Type", c.contentType)
		table := service.Table()
		if want := []models.Row{{"1", "PUT", "/a?x=2&y=1", c.cell}}; reply != "200 {}" || !reflect.DeepEqual(table.Rows, want) || table.Columns[3].Type != c.columnType {
			t.Errorf("%q gave %s, %v, %+v", c.body, reply, err, table)
		}
	}
}

func TestTheFingerprintLeavesOutIDs(t *testing.T) {
	var scheduler scripted.Scheduler
	_, err := send(listen(t, payments(), &scheduler), "POST /v1/charges/ch_7/to/a@b/refunds?n=1", "hi", "Idempotency-Key", "k")
	want := []models.Step{{
		Kind: models.Call, Text: "payments POST /v1/charges/ch_7/to/a@b/refunds?n=1", Args: []string{"hi", "k"},
		Fingerprint: "payments POST /v1/charges/:id/to/:id/refunds", Result: "200", Wrote: true, Committed: true,
	}}
	if got := scheduler.Take(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestCuts(t *testing.T) {
	for fault, effects := range map[models.FaultKind]int{models.CutBefore: 0, models.CutAfter: 1} {
		for how, wantErr := range map[string]error{models.Close: io.EOF, models.Reset: syscall.ECONNRESET, models.Refuse: nil} {
			var scheduler scripted.Scheduler
			scheduler.Next(faults.Order{Fault: fault, How: how})
			service := payments()
			reply, err := send(listen(t, service, &scheduler), "POST /charges", "{}")
			if !errors.Is(err, wantErr) || err == nil && !strings.HasPrefix(reply, "503") {
				t.Errorf("%s %s: the caller got %q, %v", fault, how, reply, err)
			}
			if steps := scheduler.Take(); len(service.Table().Rows) != effects || len(steps) != 1 || steps[0].Committed != (effects == 1) {
				t.Errorf("%s %s: rows %v, steps %+v", fault, how, service.Table().Rows, steps)
			}
		}
	}
}

func TestACallHeldAtCloseNeverTakesEffect(t *testing.T) {
	held, release := make(chan struct{}), make(chan struct{})
	scheduler := &scripted.Scheduler{Hold: func() { close(held); <-release }}
	service := payments()
	gate := listen(t, service, scheduler)
	go func() { <-held; gate.Close() }()
	for range 2 { // the second is refused
		if reply, err := send(gate, "POST /charges", "{}"); err == nil {
			t.Errorf("got %s", reply)
		}
	}
	close(release)
	for len(scheduler.Take()) == 0 {
		time.Sleep(time.Millisecond)
	}
	if rows := service.Table().Rows; len(rows) > 0 {
		t.Errorf("took effect: %v", rows)
	}
}

func TestAHugeBodyIsRefusedInSight(t *testing.T) {
	var scheduler scripted.Scheduler
	service := payments()
	reply, err := send(listen(t, service, &scheduler), "POST /charges", strings.Repeat("x", 8<<20+1))
	if steps := scheduler.Take(); len(steps) != 1 || steps[0].Result != "413" || !strings.Contains(steps[0].Error, "8 MiB") || len(service.Table().Rows) > 0 {
		t.Errorf("got %s, %v, steps %+v", reply, err, steps)
	}
}
