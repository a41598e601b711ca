package nats

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/redeliver/redeliver/targets/internal/broker"
)

// maxLine bounds a control line.
const maxLine = 64 << 10

// An op is one operation of the NATS client protocol. Only line is set unless it carries a message.
type op struct {
	line []byte

	verb, subject, sid, reply string
	header, body              []byte
}

func readOp(r *bufio.Reader) (op, error) {
	line, err := r.ReadSlice('\n')
	if err != nil {
		return op{}, err
	}
	fields := strings.FieldsFunc(string(line), func(r rune) bool { return strings.ContainsRune(" \t\r\n", r) })
	var o op
	if len(fields) > 0 {
		o.verb = strings.ToUpper(fields[0])
	}
	names, sizes := []*string{&o.subject, &o.reply}, 1
	switch o.verb {
	case "MSG", "HMSG":
		names = []*string{&o.subject, &o.sid, &o.reply}
	case "PUB", "HPUB":
	default:
		return op{line: line}, nil
	}
	if o.verb[0] == 'H' {
		sizes = 2
	}
	malformed := fmt.Errorf("malformed %s", o.verb)
	given := len(fields) - 1 - sizes
	if given < len(names)-1 || given > len(names) {
		return op{}, malformed
	}
	for i := range given {
		*names[i] = fields[1+i]
	}
	total, err := strconv.Atoi(fields[len(fields)-1])
	header := 0
	if err == nil && sizes == 2 {
		header, err = strconv.Atoi(fields[len(fields)-2])
	}
	if err != nil || header < 0 || total < header || total > broker.MaxFrame {
		return op{}, malformed
	}
	content := make([]byte, total+len("\r\n"))
	_, err = io.ReadFull(r, content)
	o.header, o.body = content[:header], content[header:total]
	return o, err
}

func (o op) bytes() []byte {
	if o.line != nil {
		return o.line
	}
	out := []byte(o.verb)
	for _, field := range []string{o.subject, o.sid, o.reply} {
		if field != "" {
			out = fmt.Appendf(out, " %s", field)
		}
	}
	if o.verb[0] == 'H' {
		out = fmt.Appendf(out, " %d", len(o.header))
	}
	return fmt.Appendf(out, " %d\r\n%s%s\r\n", len(o.header)+len(o.body), o.header, o.body)
}

// An ackSubject is the reply subject of a JetStream message, in tokens:
// $JS.ACK[.domain.account].stream.consumer.deliveries.sequence.…
type ackSubject struct {
	tokens []string
	first  int // the stream's index
}

func parseAckSubject(subject string) (ackSubject, bool) {
	a := ackSubject{tokens: strings.Split(subject, "."), first: 2}
	if len(a.tokens) >= 11 {
		a.first = 4
	}
	return a, strings.HasPrefix(subject, "$JS.ACK.") && len(a.tokens) >= 9
}

func (a ackSubject) stream() string   { return a.tokens[a.first] }
func (a ackSubject) consumer() string { return a.tokens[a.first+1] }

func (a ackSubject) sequence() uint64 {
	sequence, _ := strconv.ParseUint(a.tokens[a.first+3], 10, 64)
	return sequence
}

// with returns the subject with another delivery count and stream sequence.
func (a ackSubject) with(deliveries, sequence int) string {
	a.tokens[a.first+2], a.tokens[a.first+3] = strconv.Itoa(deliveries), strconv.Itoa(sequence)
	return strings.Join(a.tokens, ".")
}
