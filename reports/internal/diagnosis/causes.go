package diagnosis

const (
	guardTable = "ledger/guard-table"
	recordOnce = "Insert the event id under a unique key in the transaction that does the work, and stop if it was already there."
)

// The causes that the rules can name.
var (
	noGuard = Cause{"no guard", "nothing stops the repeat", recordOnce, guardTable}

	effectBeforeMarker = Cause{
		"marker and effect in different transactions", "the effect is committed and its marker is not",
		"Write the marker and the effect in one transaction, on one connection.", guardTable,
	}
	markerBeforeEffect = Cause{
		effectBeforeMarker.Name, "the marker is committed and the effect is not",
		effectBeforeMarker.Fix, guardTable,
	}
	checkThenAct = Cause{
		"check, then act", "both pass the check before either commits",
		"Let a unique key decide: insert the event id first, with ON CONFLICT DO NOTHING, and go on only if a row was inserted.", guardTable,
	}
	staleRead = Cause{
		checkThenAct.Name, "one acts on what it read before the other committed",
		"Lock what the decision rests on before reading it (SELECT ... FOR UPDATE on a row that exists), or let a unique key refuse the second write.",
		"loans/natural-key-locked",
	}
	ackBeforeWork = Cause{
		"ack before the work", "the ack is already out, so nothing is redelivered",
		"Ack only after the commit. To answer early, first commit the event to an inbox table.", guardTable,
	}
	errorSwallowed = Cause{
		"error swallowed", "the error is swallowed, so nothing is redelivered",
		"Nack when a statement or the commit fails, so that the event comes again.", guardTable,
	}
	unknownCommit = Cause{
		"unknown commit retried", "the retry repeats what had committed",
		"A lost reply does not mean that the commit failed. Put the guard inside what is retried: " +
			"insert the event id under a unique key in the same transaction.", guardTable,
	}
	staleOverwrite = Cause{
		"stale overwrite", "the older value overwrites the newer",
		"Store the event's version, and write only where the stored one is older.", "ledger/version-nacks-gap",
	}
	stuckClaim = Cause{
		"stuck claim", "the claim is never released",
		"Claim inside the transaction that does the work, so that a failure undoes it, or let the claim expire.", guardTable,
	}
	guardExpired = Cause{
		"guard expired", "the marker is gone by then",
		"Keep markers for longer than the latest possible redelivery.", guardTable,
	}
	claimLost = Cause{
		"claim lost while the work ran", "another takes over and both finish",
		"Check in the work's own transaction that the claim is still yours, or guard the work with a unique key.", guardTable,
	}
	callRepeated = Cause{
		"call without a stable key", "the call is made again",
		"Send an idempotency key made from the event id, so that the service drops a repeat.", guardTable,
	}
	earlyEventDropped = Cause{
		"early event dropped", "its write matches no row and it is acked",
		"Nack an event that comes before the one it needs, so that it comes again.", "ledger/version-nacks-gap",
	}
	takenForDuplicate = Cause{
		"new event taken for a duplicate", "a new event is taken for a duplicate",
		"Tell duplicates by event id, not by values that two events can share.", guardTable,
	}
	answerNotKept = Cause{
		"first answer not kept", "the repeat gets another answer",
		"Store the response with the key in the work's transaction, rejections too, and return it to every repeat.", "loans/key",
	}
)

// Causes lists every cause that can be named.
func Causes() []Cause {
	return []Cause{
		noGuard, effectBeforeMarker, markerBeforeEffect, checkThenAct, staleRead, ackBeforeWork, errorSwallowed, unknownCommit,
		staleOverwrite, stuckClaim, guardExpired, claimLost, callRepeated, earlyEventDropped, takenForDuplicate, answerNotKept,
	}
}
