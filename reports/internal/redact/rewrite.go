package redact

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/redeliver/redeliver/models"
)

// Result returns a deep copy of res without its secrets, and without the fields
// that report.json leaves out.
func (r *Redactor) Result(res models.Result) models.Result {
	out := rewrite(res, rewriter{
		text: r.Text,
		json: func(raw string) string { return asJSON(r.Text(raw), "") },
		plan: r.Plan,
	})
	for i, v := range res.Violations {
		out.Violations[i].Replay = v.Replay
	}
	return out
}

// A rewriter changes all the text of a value. It goes by reflection so that a
// field added to the models cannot be forgotten.
type rewriter struct {
	text, json func(string) string
	plan       func(models.Plan) models.Plan // if set, it takes over at a plan
}

func rewrite[T any](value T, w rewriter) T {
	w.visit(reflect.ValueOf(&value).Elem())
	return value
}

// visit rewrites v in place, copying first whatever v shares with the original.
func (w rewriter) visit(v reflect.Value) {
	switch x := v.Addr().Interface().(type) {
	case *string:
		if !vocabulary(*x) {
			*x = w.text(*x)
		}
		return
	case *models.Actor:
		*x = w.actor(*x)
		return
	case *json.RawMessage:
		if len(*x) == 0 {
			*x = nil
		} else {
			*x = json.RawMessage(w.json(string(*x)))
		}
		return
	case *models.Plan:
		if w.plan != nil {
			*x = w.plan(*x)
			return
		}
	}
	if v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(w.copy(v.Elem()).Addr())
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			w.visit(v.Index(i))
		}
	case reflect.Map:
		m := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			m.SetMapIndex(w.copy(key), w.copy(value))
		}
		v.Set(m)
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.Tag.Get("json") == "-" {
				v.Field(i).SetZero()
			} else if field.IsExported() {
				w.visit(v.Field(i))
			}
		}
	default: // numbers, and named strings such as verdicts, are our own
	}
}

func (w rewriter) copy(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	w.visit(c)
	return c
}

// actor rewrites only the user's part of a name, so that it still parses.
func (w rewriter) actor(a models.Actor) models.Actor {
	if event, attempt, ok := a.Delivery(); ok {
		w.visit(reflect.ValueOf(&event).Elem())
		return models.DeliveryActor(event, attempt)
	}
	if _, ok := a.Worker(); ok {
		return a
	}
	return models.Actor(w.text(string(a)))
}

// vocabulary reports whether s is one of the words that scripts match on.
func vocabulary(s string) bool {
	return slices.Contains([]string{
		models.Duplicated, models.Lost, models.Partial, models.Diverged, models.Stuck, models.Undrained, models.Changed, models.Breach,
		models.Close, models.Reset, models.Refuse, models.AtAck, models.AfterAck, models.OfPostgres,
		models.Latency, models.Slicer, models.Bandwidth, models.Timeout, models.LimitData,
		string(models.Nack), string(models.Reject), string(models.Silence),
	}, s)
}
