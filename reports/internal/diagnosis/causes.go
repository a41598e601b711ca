package diagnosis

const (
	split     = "marker and effect in different transactions"
	checked   = "check, then act"
	swallowed = "error swallowed"
	claimLost = "claim lost while the work ran"
	notKept   = "first answer not kept"

	guardTable = "ledger/guard-table"
	keepAnswer = "Store the response with the key in the work's transaction, rejections too, and return it to every repeat."
)

// The causes that the rules can name. Some share a name and need different fixes.
var (
	noGuard = Cause{
		"no guard", "nothing stops the repeat",
		"Insert the event id under a unique key in the transaction that does the work, and stop if it was already there.", guardTable,
	}
	effectBeforeMarker = Cause{
		split, "the effect is committed and its marker is not",
		"Write the marker and the effect in one transaction, on one connection. Where they cannot share one, give the effect a guard of its own.", guardTable,
	}
	markerBeforeEffect = Cause{
		split, "the marker is committed and the effect is not",
		"Write the marker and the effect in one transaction, on one connection.", guardTable,
	}
	markerInRedis = Cause{
		split, "the marker is in Redis and the effect is not in Postgres",
		"Keep the marker in Postgres, in the effect's transaction. Let Redis remember only what has committed.", "redis/cache",
	}
	dualWrite = Cause{
		"dual write", "the write is committed and the call is never made",
		"Write the call to an outbox table in the same transaction, and let a relay make it.", "outbox/relay",
	}
	checkThenAct = Cause{
		checked, "both pass the check before either commits",
		"Let a unique key decide: insert the event id first, with ON CONFLICT DO NOTHING, and go on only if a row was inserted.", guardTable,
	}
	findOrCreate = Cause{
		checked, "both find no row and insert one",
		"Put a unique index on what names the row, and use INSERT ... ON CONFLICT.", "objects/upsert",
	}
	staleRead = Cause{
		checked, "one acts on a read that misses the other's write",
		"Lock what the decision rests on before reading it (SELECT ... FOR UPDATE), or run at SERIALIZABLE and retry.", "loans/natural-key-locked",
	}
	ackBeforeWork = Cause{
		"ack before the work", "the ack is out before the work is done",
		"Ack only after the commit. To answer early, first commit the event to an inbox table.", "workers/inbox",
	}
	errorSwallowed = Cause{
		swallowed, "the error is swallowed, so nothing is redelivered",
		"Nack when a statement or the commit fails, so that the event comes again.", "errors/commit-checked",
	}
	guardFailedOpen = Cause{
		swallowed, "the work goes ahead unguarded",
		"Nack when the guard cannot be asked or the lock cannot be taken.", "pairs/lock-here",
	}
	batchDropped = Cause{
		swallowed, "the new events are dropped with it",
		"Skip duplicates row by row, with ON CONFLICT DO NOTHING.", "batches/duplicate-skipped",
	}
	unknownCommit = Cause{
		"unknown commit retried", "the retry repeats what had committed",
		"A lost reply does not mean that the commit failed. Put the guard inside what is retried, as a unique key on the event id.", "errors/driver-retries-keyed",
	}
	staleOverwrite = Cause{
		"stale overwrite", "the older value overwrites the newer",
		"Store the event's version, and write only where the stored one is older.", "objects/newest-wins",
	}
	stuckClaim = Cause{
		"stuck claim", "the claim is never released",
		"Claim inside the transaction that does the work, so that a failure undoes it, or let the claim expire.", "time/claim-expires",
	}
	guardExpired = Cause{
		"guard expired", "the marker is gone by then",
		"Keep markers for longer than the latest possible redelivery.", "time/long-retention",
	}
	leaseLost = Cause{
		claimLost, "another takes over and both finish",
		"Check in the work's own transaction that the claim is still yours.", "workers/lease-fenced",
	}
	lockLost = Cause{
		claimLost, "the lock is gone and both finish",
		"Take the lock in the work's own transaction, so that the two end together.", "pairs/lock-here",
	}
	callRepeated = Cause{
		"call without a stable key", "the call is made again",
		"Send an idempotency key made from the event id, so that the service drops a repeat.", "charges/stable-key",
	}
	earlyEventDropped = Cause{
		"early event dropped", "its write matches no row and it is acked",
		"Nack an event that comes before the one it needs, so that it comes again.", "ledger/version-nacks-gap",
	}
	takenForDuplicate = Cause{
		"new event taken for a duplicate", "a new event is taken for a duplicate",
		"Tell duplicates by event id, not by values that two events can share.", guardTable,
	}
	answerNotKept      = Cause{notKept, "the repeat gets another answer", keepAnswer, "loans/key"}
	rejectionForgotten = Cause{notKept, "what was rejected is applied after all", keepAnswer, "loans/key"}
)

// Causes lists every cause that can be named.
func Causes() []Cause {
	return []Cause{
		noGuard, effectBeforeMarker, markerBeforeEffect, markerInRedis, dualWrite, checkThenAct, findOrCreate, staleRead,
		ackBeforeWork, errorSwallowed, guardFailedOpen, batchDropped, unknownCommit, staleOverwrite, stuckClaim, guardExpired,
		leaseLost, lockLost, callRepeated, earlyEventDropped, takenForDuplicate, answerNotKept, rejectionForgotten,
	}
}
