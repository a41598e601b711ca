package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// validate finds the mistakes that lie between keys, and settles the protocol.
func (f *File) validate() error {
	f.Ordering = strings.ToLower(cmp.Or(f.Ordering, "none"))
	switch {
	case f.Schema == "" && len(f.Migrate) == 0:
		return f.Errorf("schema", "this key is required: name a file of SQL that makes the tables, or give a migrate command instead")
	case f.Schema != "" && len(f.Migrate) > 0:
		return f.Errorf("migrate", "give schema or migrate, not both; SQL to run after the migration goes in seed")
	case f.Events == "":
		return f.Errorf("events", "this key is required: name a file or a folder of sample events")
	case len(f.Consumer.Command) == 0:
		return f.Errorf("consumer.command", "this key is required: give the command that runs the consumer, such as [python3, consumer.py]")
	case f.Ordering != "none" && f.Ordering != "per-key":
		return f.Errorf("ordering", "%q is neither none nor per-key", f.Ordering)
	}
	return cmp.Or(f.settleProtocol(), f.validateConsumer(),
		f.validateQueries("invariants", f.Invariants), f.validateQueries("chores", f.Chores), f.validateEffects())
}

func (f *File) settleProtocol() error {
	c := &f.Consumer
	c.Protocol = strings.ToLower(c.Protocol)
	names := slices.Sorted(maps.Keys(c.blocks()))
	if c.Protocol != "" && c.Protocol != "stdio" && !slices.Contains(names, c.Protocol) {
		return f.Errorf("consumer.protocol", "%q is not one of stdio, %s", c.Protocol, strings.Join(names, ", "))
	}
	for _, name := range names {
		if !f.Has("consumer." + name) {
			continue
		}
		if c.Protocol = cmp.Or(c.Protocol, name); c.Protocol != name {
			return f.Errorf("consumer."+name, "a consumer has one protocol, and this one's is %s: remove one of the two", c.Protocol)
		}
	}
	c.Protocol = cmp.Or(c.Protocol, "stdio")
	return nil
}

func (f *File) validateConsumer() error {
	for i, worker := range f.Consumer.Workers {
		if len(worker) == 0 {
			return f.Errorf(fmt.Sprint("consumer.workers.", i), "the command is empty")
		}
	}
	for name := range f.Consumer.Env {
		if !variable(name) {
			return f.Errorf("consumer.env", "%q is not the name of a variable: write NAME: value", name)
		}
	}
	return nil
}

func variable(name string) bool { return name != "" && !strings.ContainsAny(name, "= \x00") }

func (f *File) validateQueries(key string, queries []query) error {
	named := map[string]bool{}
	for i, q := range queries {
		switch at := fmt.Sprint(key, ".", i); {
		case q.Name == "" || strings.TrimSpace(q.SQL) == "":
			return f.Errorf(at, "each entry needs a name and its sql")
		case named[q.Name]:
			return f.Errorf(at, "the name %q is taken by an earlier entry", q.Name)
		}
		named[q.Name] = true
	}
	return nil
}

func (f *File) validateEffects() error {
	names, variables := map[string]bool{}, map[string]bool{}
	for i, e := range f.Effects {
		_, overridden := f.Consumer.Env[e.Env]
		switch at := fmt.Sprint("effects.", i); {
		case e.Name == "" || !variable(e.Env):
			return f.Errorf(at, "each entry needs a name, and in env the variable that gets the stub's URL")
		case names[e.Name] || variables[e.Env]:
			return f.Errorf(at, "its name or its env is taken by an earlier entry")
		case overridden && !strings.Contains(f.Consumer.Env[e.Env], "${"+e.Env+"}"):
			return f.Errorf("consumer.env."+e.Env, "this would send the calls of the effect %q past its stub: remove it, or build on ${%s}", e.Name, e.Env)
		}
		names[e.Name], variables[e.Env] = true, true
	}
	return nil
}
