package config

import (
	"bytes"
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v3"
)

// A jsonValue is YAML turned into JSON with its order, its dates and its digits kept.
type jsonValue []byte

func (j *jsonValue) UnmarshalYAML(n *yaml.Node) error {
	*j = toJSON(n)
	return nil
}

func toJSON(n *yaml.Node) []byte {
	var parts [][]byte
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			parts = append(parts, toJSON(item))
		}
		return slices.Concat([]byte("["), bytes.Join(parts, []byte(",")), []byte("]"))
	case n.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(n.Content, 2) {
			parts = append(parts, slices.Concat(quote(pair[0].Value), []byte(":"), toJSON(pair[1])))
		}
		return slices.Concat([]byte("{"), bytes.Join(parts, []byte(",")), []byte("}"))
	case tag == "!!null":
		return []byte("null")
	case tag == "!!bool":
		return bytes.ToLower([]byte(n.Value))
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(n.Value)):
		return []byte(n.Value)
	}
	return quote(n.Value)
}

func quote(s string) []byte {
	quoted, _ := json.Marshal(s) // a string always encodes
	return quoted
}
