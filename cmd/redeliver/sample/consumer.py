"""A consumer that applies each event once. Put your own in its place.

To see a failure, delete the two lines marked "the guard" and check again.
"""

from __future__ import annotations

import json
import sys
from typing import Any

from tinypg import Connection


def handle(db: Connection, event: dict[str, Any]) -> None:
    db.execute("BEGIN")
    if not first_time(db, event["id"]):  # the guard
        return db.commit()  # the guard
    db.execute(
        "UPDATE accounts SET balance = balance + $1 WHERE id = $2",
        event["amount"],
        event["account_id"],
    )
    return db.commit()


def first_time(db: Connection, event_id: str) -> bool:
    """Record the event in the transaction of its effect, so that both last or neither."""
    sql = "INSERT INTO processed (event_id) VALUES ($1) ON CONFLICT DO NOTHING"
    return db.execute(sql, event_id) == 1


def main() -> None:
    """Answer each delivery on standard input with one flushed line."""
    db = Connection()
    for line in sys.stdin.buffer:
        delivery = json.loads(line)
        answer = {"delivery": delivery["delivery"], "ack": True}
        try:
            handle(db, delivery["body"])
        except OSError as error:
            db.close()  # which rolls back
            answer.update(ack=False, error=str(error))
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
