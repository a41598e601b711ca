package redisgate

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// maxValue bounds one command or reply, and maxDepth its nesting.
	maxValue = 64 << 20
	maxDepth = 64
	// maxShown bounds an argument or a reply in a step.
	maxShown = 1 << 10
)

var errProtocol = errors.New("not the Redis protocol, or over the gate's limit of 64 MiB for one value")

// A value is a command or a reply.
type value struct {
	kind  byte // RESP's type byte; every nil is '_'
	text  string
	items []value
	// raw is the value as it was sent. Items have none.
	raw []byte
}

func readValue(r *bufio.Reader) (value, error) {
	var raw bytes.Buffer
	v, err := parse(r, &raw, 0)
	v.raw = raw.Bytes()
	return v, err
}

func parse(r *bufio.Reader, raw *bytes.Buffer, depth int) (value, error) {
	line, err := readLine(r, raw)
	if err != nil {
		return value{}, err
	}
	if line == "" || depth > maxDepth {
		return value{}, errProtocol
	}
	v := value{kind: line[0]}
	if strings.IndexByte("+-:_,#(", v.kind) >= 0 {
		v.text = line[1:]
		return v, nil
	}
	n, err := strconv.Atoi(line[1:])
	switch {
	case err != nil || n > maxValue-raw.Len():
		return value{}, errProtocol
	case n < 0:
		return value{kind: '_'}, nil
	}
	switch v.kind {
	case '$', '=', '!':
		start := raw.Len()
		if _, err := io.CopyN(raw, r, int64(n)+2); err != nil {
			return value{}, err
		}
		v.text = string(raw.Bytes()[start : start+n])
		return v, nil
	case '%', '|':
		n *= 2
	case '*', '~', '>':
	default:
		return value{}, errProtocol
	}
	for range n {
		item, err := parse(r, raw, depth+1)
		if err != nil {
			return value{}, err
		}
		v.items = append(v.items, item)
	}
	if v.kind == '|' { // attributes come before the value that they describe
		return parse(r, raw, depth+1)
	}
	return v, nil
}

func readLine(r *bufio.Reader, raw *bytes.Buffer) (string, error) {
	for start := raw.Len(); raw.Len() < maxValue; {
		part, err := r.ReadSlice('\n')
		raw.Write(part)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return strings.TrimRight(string(raw.Bytes()[start:]), "\r\n"), err
		}
	}
	return "", errProtocol
}

func encode(words ...string) []byte {
	out := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		out = fmt.Appendf(out, "$%d\r\n%s\r\n", len(word), word)
	}
	return out
}

func (v value) failed() bool { return v.kind == '-' || v.kind == '!' }

// empty reports whether a reply says that nothing was found or done.
func (v value) empty() bool {
	return v.failed() || v.kind == ':' && v.text == "0" || v.text == "" && v.kind != '$' && len(v.items) == 0
}

func (v value) String() string {
	switch v.kind {
	case '_':
		return "nil"
	case '*', '~', '%', '>':
		var items []string
		for _, item := range v.items[:min(len(v.items), maxShown/2)] {
			items = append(items, item.String())
		}
		return shown("[" + strings.Join(items, ", ") + "]")
	}
	return shown(v.text)
}

// shown makes bytes fit for a report.
func shown(s string) string {
	if !utf8.ValidString(s) {
		s = strconv.Quote(s[:min(len(s), maxShown)])
	}
	if len(s) > maxShown {
		s = strings.ToValidUTF8(s[:maxShown], "") + "…"
	}
	return s
}
