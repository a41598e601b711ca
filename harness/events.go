package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"pgregory.net/rapid"

	"github.com/redeliver/redeliver/internal/jsonleaf"
	"github.com/redeliver/redeliver/models"
)

// Encode turns events into the plain data that plans hold, by the Config's ID and Key.
func (cfg Config[E]) Encode(list []E) ([]models.Event, error) {
	events, seen := make([]models.Event, len(list)), make(map[string]int, len(list))
	for i, item := range list {
		e, err := cfg.encode(item)
		if earlier, twice := seen[e.ID]; twice && err == nil {
			err = fmt.Errorf("its id %q is also that of event %d; give each event once, the harness makes the duplicates", e.ID, earlier+1)
		}
		if err != nil {
			return nil, &SetupError{Field: "Events", Index: i, Err: fmt.Errorf("event %d: %w", i+1, err)}
		}
		events[i], seen[e.ID] = e, i
	}
	return events, nil
}

func (cfg Config[E]) encode(item E) (e models.Event, err error) {
	e, raw := any(item).(models.Event)
	if !raw {
		if e.Body, err = json.Marshal(item); err != nil {
			return e, err
		}
		if field := hidden(reflect.TypeFor[E]()); field != "" {
			return e, fmt.Errorf("its field %s would not reach the consumer: events travel as JSON, so export it", field)
		}
	}
	if cfg.Key != nil {
		e.Key = cfg.Key(item)
	}
	if cfg.ID != nil {
		e.ID = cfg.ID(item)
	} else if !raw {
		for _, leaf := range jsonleaf.All(e.Body) {
			if strings.EqualFold(leaf.Path, "id") {
				e.ID = leaf.Value
			}
		}
	}
	switch {
	case e.ID == "":
		return e, errors.New("it has no id: give it a field named ID, or set Config.ID")
	case !json.Valid(e.Body):
		return e, errors.New("its body is not JSON")
	}
	return e, nil
}

// hidden names a field of a struct that encoding/json would silently drop.
func hidden(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return ""
	}
	for field := range t.Fields() {
		// Generated types keep private state beside their exported fields.
		if field.IsExported() && field.Tag.Get("protobuf") != "" {
			return ""
		}
	}
	for field := range t.Fields() {
		if !field.IsExported() && !field.Anonymous && field.Name != "_" {
			return field.Name
		}
	}
	return ""
}

// samples returns Events, or else the longest of a few short draws.
func (cfg Config[E]) samples() []E {
	samples := cfg.Events
	for seed := 0; len(cfg.Events) == 0 && seed < 16; seed++ {
		if drawn := cfg.Streams.Example(int(cfg.Seed%1e6)*16 + seed); len(samples) == 0 || len(drawn) > len(samples) && len(drawn) <= 12 {
			samples = drawn
		}
	}
	return samples
}

// streams is Streams as plain data. A drawn event whose id was taken, or that has none, is left out.
func (cfg Config[E]) streams() *rapid.Generator[[]models.Event] {
	if cfg.Streams == nil {
		return nil
	}
	return rapid.Map(cfg.Streams, func(list []E) (events []models.Event) {
		seen := map[string]bool{}
		for _, item := range list {
			if e, err := cfg.encode(item); err == nil && !seen[e.ID] {
				events, seen[e.ID] = append(events, e), true
			}
		}
		return events
	})
}

// expect is the model over plain data, or nil.
func (cfg Config[E]) expect() func([]models.Event) ([][]any, error) {
	if cfg.Model.Expect == nil {
		return nil
	}
	return func(events []models.Event) ([][]any, error) {
		list, raw := any(events).([]E)
		if !raw {
			list = make([]E, len(events))
			for i, e := range events {
				if err := json.Unmarshal(e.Body, &list[i]); err != nil {
					return nil, err
				}
			}
		}
		return cfg.Model.Expect(list), nil
	}
}
