// Package dotted finds a value in JSON by a path such as data.lines.0.amount,
// without decoding the rest, so that numbers keep every digit.
package dotted

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Get returns the value at path. Only the dots in it are special.
func Get(document []byte, path string) gjson.Result {
	names := strings.Split(path, ".")
	for i, name := range names {
		names[i] = gjson.Escape(name)
	}
	return gjson.GetBytes(document, strings.Join(names, "."))
}
