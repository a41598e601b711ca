package parse_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"

	"github.com/redeliver/redeliver/reports/internal/parse"
)

// A file is refused at one of its lines, or it is a plan that survives being saved again.
func FuzzReplay(f *testing.F) {
	f.Add([]byte(`{"format":1,"property":"completes","kind":"stuck","config":"../redeliver.yaml","plan":{
		"events":[{"id":"a","key":"k","headers":{"h":"v"},"body":{"n":[1e400,"\"]"]}}],
		"deliveries":[{"events":["a","a"]},{"chore":"c"},{"delay_ns":1}],
		"holds":[{"at":{"actor":"a#1","step":"commit","nth":1},"until":{"actor":"chore c (1)"},"inside":true}],
		"faults":[{"kind":"sql-error","how":"40001","at":{"actor":"worker 1"}}],"victim":"a#2","split":true,"free":2}}`))
	f.Add([]byte(`{"format":2,"plan":{"events":{}}}`))
	f.Add([]byte(`{"format":1,"plan":null}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := parse.Replay(data)
		if err != nil {
			if mistake, ok := errors.AsType[*parse.Error](err); !ok || mistake.Line < 1 || mistake.Line > 1+bytes.Count(data, []byte("\n")) {
				t.Fatalf("no line of the file: %v", err)
			}
			return
		}
		saved, _ := json.Marshal(r)
		again, err := parse.Replay(saved)
		if resaved, _ := json.Marshal(again); err != nil || !bytes.Equal(saved, resaved) {
			t.Fatalf("%s became %s: %v", saved, resaved, err)
		}
	})
}
