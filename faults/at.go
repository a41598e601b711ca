package faults

import (
	"github.com/redeliver/redeliver/internal/sqltext"
	"github.com/redeliver/redeliver/models"
)

// At returns every fault that can strike a step that ran as recorded, the plainest of each kind first.
func At(step models.Step) (all []models.Fault) {
	add := func(kind models.FaultKind, hows ...string) {
		for _, how := range hows {
			all = append(all, models.Fault{Kind: kind, At: step.Point(), How: how})
		}
	}
	add(models.CutBefore, models.Close, models.Reset)
	if step.Kind == models.Call {
		add(models.CutBefore, models.Refuse)
	}
	add(models.CutAfter, models.Close, models.Reset)
	if step.Kind == models.SQL && !sqltext.IsBegin(step.Fingerprint) && !sqltext.IsRollback(step.Fingerprint) {
		add(models.SQLError, models.SerializationFailure, models.DeadlockDetected, models.QueryCanceled)
	}
	if step.Beside {
		add(models.CutIdle, models.Close, models.Reset)
	}
	add(models.Crash, "")
	return all
}

// AtAck returns the faults that can strike a delivery's final answer.
func AtAck(actor models.Actor) []models.Fault {
	return []models.Fault{
		{Kind: models.LostAck, At: models.Point{Actor: actor, Step: models.AtAck}},
		{Kind: models.Crash, At: models.Point{Actor: actor, Step: models.AtAck}},
		{Kind: models.Crash, At: models.Point{Actor: actor, Step: models.AfterAck}},
	}
}
