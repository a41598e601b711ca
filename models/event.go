// Package models is the plain data that every other package shares. It flows
// one way: plan, trial, history, violations, report. Nothing here does I/O.
package models

import "encoding/json"

// An Event is one fact that should take effect once.
type Event struct {
	ID string `json:"id"`
	// Key groups the events that per-key ordering keeps in order.
	Key     string            `json:"key,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    json.RawMessage   `json:"body"`
}

// A Message is an event as one delivery hands it to the consumer.
type Message struct {
	Event
	// Attempt counts the event's deliveries from 1, duplicates included.
	Attempt int
	// Seq is the event's place among the plan's events, from 1: its offset in a log.
	Seq int
	// Calm is set when the plan has no faults, so that an error is the consumer's own doing.
	Calm bool
}

// An Outcome is how a delivery of one event ended.
type Outcome string

// The outcomes. Ack and Reject are final; after the others the event comes again.
const (
	Ack     Outcome = "ack"
	Nack    Outcome = "nack"
	Reject  Outcome = "reject"
	Silence Outcome = "silence"
)

// Final reports whether a broker would stop redelivering.
func (o Outcome) Final() bool { return o == Ack || o == Reject }

// An Answer is what the consumer said about one message.
type Answer struct {
	Outcome Outcome `json:"outcome"`
	// Status is the protocol's own code, such as an HTTP status, or 0.
	Status int `json:"status,omitempty"`
	// Response is valid JSON or empty. With Status it is what same-response compares.
	Response json.RawMessage `json:"response,omitempty"`
	// Detail tells a reader why there was no ack: an error, a panic, a hint.
	Detail string `json:"detail,omitempty"`
	// Breach says how the answer broke the protocol's own rules, if it did. It is
	// reported under same-response.
	Breach string `json:"breach,omitempty"`
	// Covers lists earlier events that this ack acknowledges too, as an offset commit does.
	Covers []string `json:"covers,omitempty"`
}

// A Model predicts the database from the events alone.
type Model[E any] struct {
	// Query reads the rows that the model predicts.
	Query string
	// Expect returns those rows, in any order, after each event has been applied
	// once in the given order. Cells are compared as text; nil is NULL.
	Expect func(events []E) [][]any
}
