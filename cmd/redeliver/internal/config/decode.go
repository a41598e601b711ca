package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agext/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/redeliver/redeliver/cmd/redeliver/internal/text"
)

// decode fills into from n, which stands at key. It checks n against the type
// first, since the library's complaints name Go types and no cure.
func (f *File) decode(n *yaml.Node, into any, key string) error {
	if err := f.check(n, reflect.TypeOf(into), key); err != nil {
		return err
	}
	if err := n.Decode(into); err != nil {
		return &text.Mistake{Path: f.Path, Err: err}
	}
	return nil
}

func (f *File) check(n *yaml.Node, t reflect.Type, key string) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind := t.Kind(); {
	case null(n), t == reflect.TypeFor[yaml.Node](), kind == reflect.Interface:
		return nil
	case reflect.PointerTo(t).Implements(reflect.TypeFor[yaml.Unmarshaler]()):
		if err := n.Decode(reflect.New(t).Interface()); err != nil {
			return f.Errorf(key, "%w", err)
		}
		return nil
	case n.Kind == yaml.MappingNode && (kind == reflect.Struct || kind == reflect.Map):
		return f.checkMapping(n, t, key)
	case n.Kind == yaml.SequenceNode && kind == reflect.Slice:
		return f.checkList(n, t.Elem(), key)
	case n.Kind == yaml.ScalarNode && fits(n, t):
		return nil
	case key == "":
		return text.Errorf(f.Path, n.Line, "expected keys such as schema, events and consumer, each followed by a colon and a space")
	}
	return f.Errorf(key, "expected %s%s", describe(t), found(n, t))
}

func (f *File) checkList(n *yaml.Node, t reflect.Type, key string) error {
	for i, item := range n.Content {
		at := key + "." + strconv.Itoa(i)
		if f.lines[at] = item.Line; null(item) {
			return f.Errorf(at, "the entry is empty: expected %s", describe(t))
		}
		if err := f.check(item, t, at); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) checkMapping(n *yaml.Node, t reflect.Type, key string) error {
	fields, seen := keysOf(t), map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		name, value := pair[0], pair[1]
		at := strings.TrimPrefix(key+"."+name.Value, ".")
		if line, twice := seen[name.Value]; twice {
			return text.Errorf(f.Path, name.Line, "%s is already set on line %d: keep one of the two", at, line)
		}
		seen[name.Value], f.lines[at] = name.Line, name.Line
		var err error
		switch field, known := fields[name.Value]; {
		case name.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			for _, merged := range value.Content {
				err = cmp.Or(err, f.check(merged, t, key))
			}
		case name.ShortTag() == "!!merge":
			err = f.check(value, t, key)
		case t.Kind() == reflect.Map:
			err = f.check(value, t.Elem(), at)
		case known:
			err = f.check(value, field, at)
		default:
			err = text.Errorf(f.Path, name.Line, "unknown key %q: %s", at, suggest(n, name.Value, value, fields))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keysOf returns the keys of a struct as the library reads them.
func keysOf(t reflect.Type) map[string]reflect.Type {
	keys := map[string]reflect.Type{}
	if t.Kind() != reflect.Struct {
		return keys
	}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if options == "inline" {
			maps.Copy(keys, keysOf(field.Type))
		} else if field.IsExported() && name != "-" {
			keys[cmp.Or(name, strings.ToLower(field.Name))] = field.Type
		}
	}
	return keys
}

// suggest says what an unknown key of a mapping was probably meant to be.
func suggest(mapping *yaml.Node, name string, value *yaml.Node, fields map[string]reflect.Type) string {
	if mapping.Style == yaml.FlowStyle && null(value) {
		return "inside { } a comma ends a value, so put quotes around a value that holds one, and a space after each colon"
	}
	_, top := keysOf(reflect.TypeFor[Keys]())[name]
	_, consumer := keysOf(reflect.TypeFor[Consumer]())[name]
	names := slices.Sorted(maps.Keys(fields))
	likeness := func(known string) float64 { return levenshtein.Match(strings.ToLower(name), known, nil) }
	best := slices.MaxFunc(append(names, ""), func(a, b string) int { return cmp.Compare(likeness(a), likeness(b)) })
	switch {
	case likeness(best) >= 0.8:
		return fmt.Sprintf("did you mean %q?", best)
	case top:
		return "it belongs at the top of the file, with no indentation"
	case consumer:
		return "it belongs directly under consumer"
	case likeness(best) >= 0.6:
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "the keys here are " + strings.Join(names, ", ")
}

// fits reports whether a scalar is a value of t. No count or duration is negative.
func fits(n *yaml.Node, t reflect.Type) bool {
	v := reflect.New(t)
	switch {
	case n.Decode(v.Interface()) != nil:
		return false
	case t == reflect.TypeFor[time.Duration]():
		return v.Elem().Int() >= 0
	case v.Elem().CanInt():
		return n.ShortTag() == "!!int" && v.Elem().Int() > 0
	}
	return true
}

func describe(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Duration]():
		return "a duration in ms, s, m or h, such as 5s or 72h"
	case t == reflect.TypeFor[[]string]():
		return "a list with an entry for each word or name, such as [first, second]"
	case t == reflect.TypeFor[[][]string]():
		return "a list of commands, such as [[celery, worker]]"
	case kind == reflect.Slice:
		return "a list, each entry " + describe(t.Elem())
	case kind == reflect.Struct:
		return "a mapping with keys among " + strings.Join(slices.Sorted(maps.Keys(keysOf(t))), ", ")
	case kind == reflect.Map:
		return "a mapping, such as {NAME: value}"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.String:
		return "one piece of text, in quotes if it holds brackets or \": \""
	}
	return "a whole number above 0"
}

// found shows what stood in the place of a t, unless that could be a secret.
func found(n *yaml.Node, t reflect.Type) string {
	switch {
	case n.Kind == yaml.SequenceNode:
		return ", not a list"
	case n.Kind == yaml.MappingNode:
		return ", not a mapping"
	case t.Kind() == reflect.Map || t.Kind() == reflect.Struct:
		return ""
	case n.Style != 0 && fits(&yaml.Node{Kind: yaml.ScalarNode, Value: n.Value}, t):
		return ": remove the quotes"
	}
	return fmt.Sprintf(", not %.60q", n.Value)
}
