//go:build unix

package stdio_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/redeliver/redeliver/internal/proc"
	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/command"
	"github.com/redeliver/redeliver/targets/stdio"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func start(t *testing.T, script string, options stdio.Options) (targets.Instance, *proc.Tail) {
	t.Helper()
	log := &proc.Tail{}
	in, err := stdio.New(command.Spec{Command: []string{"sh", "-c", script}}, options).Start(t.Context(), targets.Env{Log: log})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Kill)
	return in, log
}

func messages(bodies ...string) (batch []models.Message) {
	for i, body := range bodies {
		batch = append(batch, models.Message{Event: models.Event{ID: fmt.Sprint("e", i), Body: json.RawMessage(body)}, Attempt: 2})
	}
	return batch
}

func show(answers []models.Answer, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	var shown []string
	for _, a := range answers {
		shown = append(shown, string(a.Outcome)+string(a.Response)+a.Detail)
	}
	return strings.Join(shown, " ")
}

func TestDeliveryLine(t *testing.T) {
	const echo = `read -r line; printf '{"delivery":1,"ack":true,"response":%s}\n' "$line"`
	const body, sent = "{\"z\": 12345678901234567890123,\r\n \"a\": [1.10, \"<é \\u00e9>\"]}", `{"z":12345678901234567890123,"a":[1.10,"<é \u00e9>"]}`
	for batch, want := range map[bool]string{
		false: `ack{"delivery":1,"id":"e0","attempt":2,"body":` + sent + `}`,
		true:  `ack{"delivery":1,"messages":[{"id":"e0","attempt":2,"body":` + sent + `}]}`,
	} {
		in, _ := start(t, echo, stdio.Options{Batch: batch})
		if got := show(in.Deliver(t.Context(), messages(body))); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct {
		script string
		n      int
		want   string
	}{
		{`echo '{"delivery":1,"ack":true}'`, 1, "ack"},
		{`echo '{"delivery":1,"ack":false,"error":": busy"}'`, 1, "nack: busy"},
		{`echo '{"delivery":1,"reject":true,"response":7}'`, 1, "reject7"},
		{`printf '\357\273\277{"delivery":1.0,"ack":true}\r\n'`, 1, "ack"},
		{`printf '{"delivery":"1","ack":true}'`, 1, "ack"},
		{`echo '{"delivery":1,"ack":"yes"}'`, 1, `error: the answer`},
		{`echo '{"delivery":2,"ack":true}'; exit 3`, 1, "error: sh ended with exit status 3"},
		{`echo '{"delivery":1,"ack":true}' >&2`, 1, "error: sh ended with exit status 0"},
		{`echo '{"delivery":1,"ack":true,"response":7}'`, 2, "ack ack"},
		{`echo '{"delivery":1,"answers":[{"ack":true,"response":7},{"ack":false},{"reject":true}]}'`, 3, "ack7 nack reject"},
		{`echo '{"delivery":1,"answers":[{"ack":true}]}'`, 2, `error: "answers" has 1 entries for 2 messages`},
	} {
		in, _ := start(t, "read -r line; "+c.script, stdio.Options{})
		got := show(in.Deliver(t.Context(), messages("1", "2", "3")[:c.n]))
		if got != c.want && (!strings.HasPrefix(c.want, "error") || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%s: got %s, want %s", c.script, got, c.want)
		}
	}
}

func TestOtherOutputIsTheLog(t *testing.T) {
	in, log := start(t, `read -r line; head -c 20000000 /dev/zero; echo; yes '{flood' | head -n 100000; echo "$line"; echo '{"delivery":1,"ack":true}'; sleep 600`, stdio.Options{})
	if got := show(in.Deliver(t.Context(), messages("1"))); got != "ack" {
		t.Errorf("got %s", got)
	}
	if want := "{flood\n" + `{"delivery":1,"id":"e0","attempt":2,"body":1}`; !strings.HasSuffix(log.String(), want) {
		t.Errorf("the log does not end in %q: %q", want, log.String())
	}
}

func TestAnswersInAnyOrder(t *testing.T) {
	in, _ := start(t, `head -n 8 | sort -r | sed 's/"body"/"ack":true,"response"/'; sleep 600`, stdio.Options{})
	var deliveries sync.WaitGroup
	for i := range 8 {
		deliveries.Go(func() {
			if got := show(in.Deliver(t.Context(), messages(fmt.Sprint(i)))); got != fmt.Sprint("ack", i) {
				t.Errorf("delivery of %d got %s", i, got)
			}
		})
	}
	deliveries.Wait()
}

func TestConsumerThatDoesNotRead(t *testing.T) {
	in, _ := start(t, `sleep 600`, stdio.Options{})
	for range 2 {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := in.Deliver(ctx, messages(`"`+strings.Repeat("x", 1<<20)+`"`))
		if cancel(); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	}
}
