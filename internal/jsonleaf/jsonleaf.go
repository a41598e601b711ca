// Package jsonleaf finds and replaces the strings and numbers of a JSON
// document, and leaves every other byte as it is.
package jsonleaf

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// A Leaf is one string or number.
type Leaf struct {
	// Path is dotted, with [] for any element of an array.
	Path string
	// Value is a string's content or a number's digits.
	Value      string
	Number     bool
	start, end int
}

// All returns the leaves of a valid document, in order.
func All(document []byte) (leaves []Leaf) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	var value func(path string)
	value = func(path string) {
		from := int(decoder.InputOffset())
		token, _ := decoder.Token()
		end := int(decoder.InputOffset())
		start := end - len(bytes.TrimLeft(document[from:end], ",: \t\r\n"))
		switch token := token.(type) {
		case string:
			leaves = append(leaves, Leaf{path, token, false, start, end})
		case json.Number:
			leaves = append(leaves, Leaf{path, token.String(), true, start, end})
		case json.Delim:
			for at := -1; decoder.More() && at != int(decoder.InputOffset()); {
				if at = int(decoder.InputOffset()); token == '[' {
					value(path + "[]")
					continue
				}
				key, _ := decoder.Token()
				name, _ := key.(string)
				value(strings.TrimPrefix(path+"."+name, "."))
			}
			_, _ = decoder.Token()
		}
	}
	value("")
	return leaves
}

// Replace returns the document with a new Value for each leaf for which change gives one.
func Replace(document []byte, change func(Leaf) (string, bool)) []byte {
	document = slices.Clone(document)
	for _, leaf := range slices.Backward(All(document)) {
		if value, ok := change(leaf); ok {
			text := []byte(value)
			if !leaf.Number {
				text, _ = json.Marshal(value) // a string always can be
			}
			document = slices.Replace(document, leaf.start, leaf.end, text...)
		}
	}
	return document
}
