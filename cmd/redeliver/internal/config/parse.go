package config

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/redeliver/redeliver/cmd/redeliver/internal/text"
)

// The limits on a document, with its aliases written out.
const (
	maxNodes = 10000
	maxDepth = 32
)

// parse returns the one document of a YAML file, with its aliases resolved.
func parse(path string, data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, text.Errorf(path, 0, "the file is empty: it needs schema, events and consumer.command")
		case errors.Is(err, io.EOF):
			r := resolver{path: path}
			return root, r.resolve(root, 0)
		case err != nil:
			return nil, syntaxError(path, data, err)
		case null(document.Content[0]):
		case root != nil:
			return nil, text.Errorf(path, document.Line, "a second document begins here: a file describes one consumer")
		default:
			root = document.Content[0]
		}
	}
}

func null(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// syntaxError adds the likely cure, since the parser's words are about its grammar.
func syntaxError(path string, data []byte, err error) error {
	parts := regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`).FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	cure := "check the indentation at or below this line, and put quotes around a value that holds \": \" or \" #\""
	switch problem := parts[2]; {
	case strings.Contains(problem, "max depth"):
		return text.Errorf(path, line, "the YAML is nested more than %d deep", maxDepth)
	case bytes.Contains(data, []byte("\u00a0")):
		line = 1 + bytes.Count(data[:bytes.Index(data, []byte("\u00a0"))], []byte("\n"))
		cure = "this line has a no-break space, as text copied from a web page does; type a plain space instead"
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("```")):
		cure = "remove the ``` lines of Markdown"
	case regexp.MustCompile(`(?m)^ *\t`).Match(data):
		cure = "indent with spaces, not tabs"
	case strings.Contains(problem, "expected ','"):
		line++ // the parser counts from 0 here
		cure = "close the bracket, and inside [ ] or { } put quotes around a value that holds ${...}, a comma or a bracket"
	case strings.Contains(problem, "escape"), strings.Contains(problem, "hexdecimal"):
		cure = "put single quotes around a value that holds a backslash"
	case strings.Contains(problem, "anchor"), strings.Contains(problem, "alphabetic"), strings.Contains(problem, "any token"):
		cure = "put quotes around a value that begins with *, &, @, % or `"
	}
	return text.Errorf(path, max(line, 1), "not valid YAML: %s: %s", parts[2], cure)
}

// A resolver replaces aliases by what they stand for, within the limits. What
// reads the document afterwards meets no cycle and no blow-up.
type resolver struct {
	path        string
	nodes, size int
}

func (r *resolver) resolve(n *yaml.Node, depth int) error {
	if line := n.Line; n.Kind == yaml.AliasNode {
		*n = *n.Alias
		n.Line = line
	}
	r.nodes++
	r.size += len(n.Value)
	switch {
	case depth > maxDepth:
		return text.Errorf(r.path, n.Line, "the YAML is nested more than %d deep", maxDepth)
	case r.nodes > maxNodes || r.size > maxYAML<<20:
		return text.Errorf(r.path, n.Line, "with its aliases written out, the YAML is over the limit of %d values or %d MiB", maxNodes, maxYAML)
	}
	for _, child := range n.Content {
		if err := r.resolve(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}
