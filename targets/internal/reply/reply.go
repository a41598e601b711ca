// Package reply reads the JSON in which a consumer answers a delivery. The stdio
// protocol and HTTP batches share it.
package reply

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/redeliver/redeliver/models"
)

// A Reply answers all the messages of a delivery alike, or each in Answers.
type Reply struct {
	Ack      *bool           `json:"ack"`
	Reject   bool            `json:"reject"`
	Response json.RawMessage `json:"response"`
	Error    any             `json:"error"`
	Answers  []Reply         `json:"answers"`
}

// Parse returns an answer for each of n messages, or says why data holds none.
func Parse(data []byte, n int) ([]models.Answer, error) {
	var r Reply
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf(`the answer %.200q is not valid: "ack" and "reject" are true or false, and "answers" is a list of such objects`, data)
	}
	if r.Answers == nil {
		return All(r.answer(), n), nil
	}
	if len(r.Answers) != n {
		return nil, fmt.Errorf(`"answers" has %d entries for %d messages: give one for each, in their order`, len(r.Answers), n)
	}
	answers := make([]models.Answer, n)
	for i, each := range r.Answers {
		answers[i] = each.answer()
	}
	return answers, nil
}

// All gives one answer to n messages. The response to several is dropped: it
// depends on how they were grouped, so a repeat need not get it again.
func All(a models.Answer, n int) []models.Answer {
	if n > 1 {
		a.Response = nil
	}
	return slices.Repeat([]models.Answer{a}, n)
}

func (r Reply) answer() models.Answer {
	a := models.Answer{Outcome: models.Nack, Response: r.Response}
	if r.Error != nil {
		a.Detail = fmt.Sprintf("%.500s", fmt.Sprint(r.Error))
	}
	switch {
	case r.Reject:
		a.Outcome = models.Reject
	case r.Ack == nil:
		a.Detail = `the answer has no "ack": write "ack": true or "ack": false`
	case *r.Ack:
		a.Outcome, a.Detail = models.Ack, ""
	}
	return a
}
