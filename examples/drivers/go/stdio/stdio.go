// Package stdio is the delivery loop that the Go consumers share.
package stdio

import (
	"context"
	"encoding/json"
	"os"
)

// A Credit adds an amount to an account.
type Credit struct {
	ID      string
	Account string
	Amount  int64
}

// Broken reports whether the consumer should run with its bug.
func Broken() bool { return os.Getenv("BROKEN") != "" }

// Serve hands each delivery to handle in a goroutine of its own, until the input ends.
func Serve(handle func(context.Context, Credit) error) {
	for in := json.NewDecoder(os.Stdin); ; {
		var message struct {
			Delivery int
			Body     Credit
		}
		if in.Decode(&message) != nil {
			return
		}
		go func() {
			answer := map[string]any{"delivery": message.Delivery, "ack": true}
			if err := handle(context.Background(), message.Body); err != nil {
				answer["ack"], answer["error"] = false, err.Error()
			}
			_ = json.NewEncoder(os.Stdout).Encode(answer) // an answer that is lost is a nack
		}()
	}
}
