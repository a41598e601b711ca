package redisgate

import (
	"bufio"
	"bytes"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
)

type command struct {
	name string // upper case
	args []string
	raw  []byte
}

// readCommand also takes the inline form, as typed into a terminal, and skips empty commands as Redis does.
func readCommand(r *bufio.Reader) (command, error) {
	for {
		first, err := r.Peek(1)
		if err != nil {
			return command{}, err
		}
		var words []string
		var raw []byte
		if first[0] == '*' {
			var v value
			v, err = readValue(r)
			for _, item := range v.items {
				words = append(words, item.text)
			}
			raw = v.raw
		} else {
			var buffer bytes.Buffer
			_, err = readLine(r, &buffer)
			words, raw = strings.Fields(buffer.String()), buffer.Bytes()
		}
		if err != nil {
			return command{}, err
		}
		if len(words) > 0 {
			return command{name: strings.ToUpper(words[0]), args: words[1:], raw: raw}, nil
		}
	}
}

// A class is how the gate treats a command.
type class int

const (
	data         class = iota // a step
	unasked                   // set-up and the like, which drivers send at times of their own choosing
	blocking                  // may wait without end, so the scheduler must not wait for it
	subscription              // has any number of replies
	unsupported               // would leave replies and commands unpaired
)

func (c command) class() class {
	switch c.name {
	case "HELLO", "AUTH", "SELECT", "PING", "ECHO", "INFO", "SCRIPT", "FUNCTION", "COMMAND", "CONFIG", "CLUSTER", "ROLE",
		"READONLY", "READWRITE", "QUIT", "RESET", "WATCH", "UNWATCH", "EXEC", "DISCARD", "PUBLISH", "SPUBLISH", "PUBSUB":
		return unasked
	case "CLIENT":
		if len(c.args) > 0 && strings.EqualFold(c.args[0], "REPLY") {
			return unsupported
		}
		return unasked
	case "BLPOP", "BRPOP", "BRPOPLPUSH", "BLMOVE", "BLMPOP", "BZPOPMIN", "BZPOPMAX", "BZMPOP", "WAIT", "WAITAOF":
		return blocking
	case "XREAD", "XREADGROUP":
		if slices.ContainsFunc(c.args, func(arg string) bool { return strings.EqualFold(arg, "BLOCK") }) {
			return blocking
		}
	case "SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE", "UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE":
		return subscription
	case "MONITOR", "SYNC", "PSYNC", "REPLCONF":
		return unsupported
	}
	return data
}

func (c command) step() models.Step {
	// Clients choose between EVAL and EVALSHA by what the server has cached, so the two are one fault point.
	step := models.Step{Kind: models.Redis, Text: c.name, Fingerprint: "redis " + strings.Replace(c.name, "EVALSHA", "EVAL", 1)}
	for _, arg := range c.args {
		step.Args = append(step.Args, shown(arg))
	}
	return step
}
