package broker

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/redeliver/redeliver/internal/dotted"
	"github.com/redeliver/redeliver/models"
)

var placeholder = regexp.MustCompile(`\$\{[^}]*\}`)

// Expand replaces ${EVENT_ID}, ${EVENT_KEY} and ${body.dotted.path} in template.
func Expand(template string, e models.Event) (string, error) {
	var errs []error
	text := placeholder.ReplaceAllStringFunc(template, func(match string) string {
		value, err := lookup(match[2:len(match)-1], e)
		errs = append(errs, err)
		return value
	})
	return text, errors.Join(errs...)
}

// Headers returns the expanded templates, under the event's own headers.
func Headers(templates map[string]string, e models.Event) (map[string]string, error) {
	headers := make(map[string]string, len(templates)+len(e.Headers))
	for name, template := range templates {
		var err error
		if headers[name], err = Expand(template, e); err != nil {
			return nil, err
		}
	}
	maps.Copy(headers, e.Headers)
	return headers, nil
}

func lookup(name string, e models.Event) (string, error) {
	path, inBody := strings.CutPrefix(name, "body.")
	switch {
	case name == "EVENT_ID":
		return e.ID, nil
	case name == "EVENT_KEY":
		return e.Key, nil
	case !inBody:
		return "", fmt.Errorf("${%s} is not known: use ${EVENT_ID}, ${EVENT_KEY} or ${body.FIELD}", name)
	}
	value := dotted.Get(e.Body, path)
	if !value.Exists() {
		return "", fmt.Errorf("the body has no %s", path)
	}
	return value.String(), nil
}
