package catalog

import (
	"github.com/jackc/pgx/v5"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/inproc"
)

// pairStrategies survive any one disturbance. The broken ones fail on two
// together; a safe twin follows them.
func pairStrategies() []Strategy {
	events := accounts().Events
	one, two := guardedAccounts().on(events[:1]), guardedAccounts().on(events)
	claims := accounts().with(claimsTable).on(one.Events)
	parking := one.with(`CREATE TABLE dead_letters (event text PRIMARY KEY, reason text NOT NULL);`).
		under(models.Rules{DeadLetters: `SELECT event FROM dead_letters`, Ignore: []string{"dead_letters"}})
	audited := bank().with(`CREATE TABLE in_flight (id text PRIMARY KEY);`)

	all := []Strategy{
		one.broken("pairs/lock-elsewhere", inproc.Pgx(lockElsewhere), duplicated(),
			"holds a lock on one connection while the work runs on another"),
		one.broken("pairs/lock-fails-open", transaction(lockIfPossible), duplicated(),
			"goes on without the lock when taking it fails"),
		one.broken("pairs/guard-fails-open", transaction(checkIfPossible), duplicated(),
			"takes an event for new when the look-up of its marker fails"),
		one.safe("pairs/lock-here", transaction(lockThenCheck),
			"takes the lock in the work's own transaction, and nacks on any error"),

		one.broken("pairs/probe-assumes-commit", inproc.Pgx(probeAfterError(ignoreError)), lost(),
			"asks whether a failed write committed, and acks if it cannot tell"),
		one.safe("pairs/probe-assumes-nothing", inproc.Pgx(probeAfterError(returnError)),
			"nacks if it cannot tell"),

		one.broken("pairs/retries-run-out", inproc.Pgx(tryTwice(ignoreError)), lost(),
			"retries once, and falls out of the loop with an ack"),
		one.safe("pairs/retries-then-nack", inproc.Pgx(tryTwice(returnError)),
			"retries once, then nacks"),

		parking.broken("pairs/dead-letter-unchecked", inproc.Pgx(parkOnError(ignoreError)), lost(),
			"parks a failed event, and acks even if parking failed"),
		parking.safe("pairs/dead-letter-checked", inproc.Pgx(parkOnError(returnError)),
			"acks a failed event only once it is parked"),

		parking.broken("pairs/third-attempt-dropped", inproc.Pgx(onThirdAttempt(drop)), lost(),
			"takes an event's third delivery for poison and drops it"),
		parking.safe("pairs/third-attempt-parked", inproc.Pgx(onThirdAttempt(parkPoison)),
			"parks it in the dead letters"),

		claims.broken("pairs/undo-in-two-steps", inproc.Pgx(creditThenConfirm(undoInTwoSteps)), lost(),
			"cleans up after a failure in two statements, and the clean-up is itself cut"),
		claims.safe("pairs/undo-in-one-step", inproc.Pgx(creditThenConfirm(undoInOneStep)),
			"cleans up in one statement"),

		two.broken("pairs/retry-drops-isolation", inproc.Pgx(retryAt(pgx.ReadCommitted)), lost(),
			"tries at SERIALIZABLE and retries at the default level"),
		two.safe("pairs/retry-keeps-isolation", inproc.Pgx(retryAt(pgx.Serializable)),
			"retries at SERIALIZABLE"),

		audited.broken("pairs/audit-checks-then-sums", inproc.Pgx(stagedTransferOr(checkThenSum)), violates(models.ExactlyOnce, models.Diverged),
			"an audit sees no transfer in flight, then sums; one starts in between and ends after"),
		audited.safe("pairs/audit-in-one-snapshot", inproc.Pgx(stagedTransferOr(sumIfQuiet)),
			"the audit checks and sums in one statement"),
	}
	for i := range all {
		all[i].Depth = 2
	}
	return all
}

// An errorPolicy is the one line in which several twins differ: what becomes of
// an error on a path that is seldom taken.
type errorPolicy func(error) error

func ignoreError(error) error     { return nil }
func returnError(err error) error { return err }
