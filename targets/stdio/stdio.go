// Package stdio attaches a program that reads deliveries from its standard
// input and answers on its standard output, one JSON object a line:
//
//	→ {"delivery": 3, "id": "evt_1", "attempt": 2, "body": {...}}
//	← {"delivery": 3, "ack": true, "response": {...}}
//
// "ack": false is a nack and "reject": true is final. An instance has one delivery
// at a time, and any other output is the consumer's log.
package stdio

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/command"
	"github.com/redeliver/redeliver/targets/internal/reply"
)

// Options vary the protocol.
type Options struct {
	// Batch frames every delivery as {"delivery": 3, "messages": [...]}. Set it
	// when Rules.Batch is above 1. One "ack" answers them all, or "answers" each.
	Batch bool
}

// New returns a target that runs spec.
func New(spec command.Spec, options Options) targets.Target { return target{spec, options} }

type target struct {
	spec command.Spec
	Options
}

func (t target) Traits() targets.Traits {
	traits := t.spec.Traits()
	traits.NoHandshake, traits.Serial = true, true
	traits.SilenceHint = `answer each delivery on standard output with a line of its own, {"delivery": N, "ack": true}, ` +
		"and flush it: print(..., flush=True) in Python, $stdout.sync = true in Ruby"
	return traits
}

func (t target) Start(_ context.Context, env targets.Env) (targets.Instance, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirs.Close() }()
	in := &instance{batch: t.Batch, stdin: ours, outbox: make(chan []byte), waiting: map[int64]chan []byte{}}
	in.stdout = &lines{take: in.take, log: env.Log}
	if in.Group, err = t.spec.StartPiped(env, nil, theirs, in.stdout); err != nil {
		_ = ours.Close()
		return nil, err
	}
	go in.feed()
	return in, nil
}

type instance struct {
	*command.Group
	batch  bool
	stdin  *os.File
	stdout *lines
	outbox chan []byte

	mu      sync.Mutex
	sent    int64
	waiting map[int64]chan []byte
}

// feed alone writes to the consumer, so one that stops reading blocks no delivery past its context.
func (in *instance) feed() {
	for {
		select {
		case line := <-in.outbox:
			_, _ = in.stdin.Write(line) // a failure shows as an exit or as silence
		case <-in.Done():
			return
		}
	}
}

func (in *instance) Deliver(ctx context.Context, batch []models.Message) ([]models.Answer, error) {
	number, answered := in.expect()
	defer in.claim(number)
	line, err := encode(number, batch, in.batch || len(batch) > 1)
	if err != nil {
		return nil, err
	}
	for outbox := in.outbox; ; {
		select {
		case outbox <- line:
			outbox = nil
		case answer := <-answered:
			return reply.Parse(answer, len(batch))
		case <-in.Done():
			if in.stdout.flush(); len(answered) > 0 { // it answered, then exited
				return reply.Parse(<-answered, len(batch))
			}
			return nil, in.Err()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// expect numbers a delivery and returns where its answer will arrive.
func (in *instance) expect() (int64, chan []byte) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.sent++
	in.waiting[in.sent] = make(chan []byte, 1)
	return in.sent, in.waiting[in.sent]
}

// claim ends the wait for an answer. It returns nil if there was none.
func (in *instance) claim(number int64) chan []byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	answered := in.waiting[number]
	delete(in.waiting, number)
	return answered
}

// take hands a line to the delivery that it answers, if there is one. A logged
// copy of the delivery has the number too, but says nothing of the outcome.
func (in *instance) take(line []byte) bool {
	var head struct {
		Delivery             json.Number
		Ack, Reject, Answers json.RawMessage
	}
	line = bytes.TrimLeft(line, "\ufeff \t")
	if !bytes.HasPrefix(line, []byte("{")) || json.Unmarshal(line, &head) != nil || len(head.Ack)+len(head.Reject)+len(head.Answers) == 0 {
		return false
	}
	number, _ := head.Delivery.Float64() // some languages write 3 as 3.0
	answered := in.claim(int64(number))
	if answered != nil {
		answered <- bytes.Clone(line)
	}
	return answered != nil
}

func (in *instance) Kill() {
	in.Group.Kill()
	_ = in.stdin.Close()
	in.stdout.flush()
}

type message struct {
	ID      string            `json:"id"`
	Attempt int               `json:"attempt"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    json.RawMessage   `json:"body"`
}

// encode writes a delivery as one line. A body loses the white space between its tokens and nothing else.
func encode(number int64, batch []models.Message, framed bool) ([]byte, error) {
	delivery := struct {
		Delivery int64 `json:"delivery"`
		*message
		Messages []message `json:"messages,omitempty"`
	}{Delivery: number}
	for _, m := range batch {
		delivery.Messages = append(delivery.Messages, message{m.ID, m.Attempt, m.Headers, m.Body})
	}
	if !framed {
		delivery.message, delivery.Messages = &delivery.Messages[0], nil
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(delivery); err != nil {
		return nil, fmt.Errorf("encoding event %s: %w", batch[0].ID, err)
	}
	return line.Bytes(), nil
}
