package amqp

import (
	"regexp"
	"slices"
	"strings"
)

// A topology is the part of a virtual host's definitions that says whether a message is kept.
type topology struct {
	Queues []struct {
		Name      string
		Arguments map[string]any
	}
	Bindings []struct {
		Source, Destination string
		RoutingKey          string `json:"routing_key"`
	}
	Policies []struct {
		Pattern    string
		Definition map[string]any
	}
}

func (t *topology) argument(queue, name string) (any, bool) {
	for _, q := range t.Queues {
		if value, ok := q.Arguments[name]; ok && q.Name == queue {
			return value, true
		}
	}
	return nil, false
}

// deadLetters reports whether queue passes on what is rejected or expires in it.
func (t *topology) deadLetters(queue string) bool {
	for _, p := range t.Policies {
		if matches, _ := regexp.MatchString(p.Pattern, queue); matches && p.Definition["dead-letter-exchange"] != nil {
			return true
		}
	}
	_, ok := t.argument(queue, "x-dead-letter-exchange")
	return ok
}

func (t *topology) quorum(queue string) bool {
	kind, _ := t.argument(queue, "x-queue-type")
	return kind == "quorum"
}

// retries reports whether a message that is published this way is meant to come
// back to queue: it goes there, or to a queue that no consumer reads and that dead-letters.
func (t *topology) retries(exchange, key, queue string, read map[string]bool) bool {
	var destinations []string
	if exchange == "" {
		destinations = []string{key}
	}
	for _, b := range t.Bindings {
		if b.Source == exchange && routes(b.RoutingKey, key) {
			destinations = append(destinations, b.Destination)
		}
	}
	return slices.ContainsFunc(destinations, func(name string) bool { return name == queue || !read[name] && t.deadLetters(name) })
}

// routes matches a routing key as a topic exchange does, and so as a direct one
// does too. An empty pattern is taken for a fanout's.
func routes(pattern, key string) bool {
	words := strings.NewReplacer(`\.\*`, `\.[^.]*`, `\.#`, `(\.[^.]*)*`).Replace(regexp.QuoteMeta("." + pattern))
	matches, _ := regexp.MatchString("^"+words+"$", "."+key)
	return matches || pattern == ""
}
