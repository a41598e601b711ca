"""Ships each paid order once. The argument names the handler: broken or fixed."""

import json
import os
import sys

import psycopg


def broken(db: psycopg.Connection, order: str) -> None:
    """Two deliveries that overlap both find no shipment, and both add one."""
    if not db.execute("SELECT 1 FROM shipments WHERE order_id = %s", [order]).fetchone():
        db.execute("INSERT INTO shipments (order_id) VALUES (%s)", [order])


def fixed(db: psycopg.Connection, order: str) -> None:
    """The second delivery waits for the first to commit before it looks."""
    db.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [order])
    broken(db, order)


handle = {"broken": broken, "fixed": fixed}[sys.argv[1]]

for line in sys.stdin:
    message = json.loads(line)
    answer = {"delivery": message["delivery"], "ack": True}
    try:
        with psycopg.connect(os.environ["DATABASE_URL"]) as db:
            handle(db, message["body"]["order"])
    except psycopg.Error as error:
        answer.update(ack=False, error=str(error))
    print(json.dumps(answer), flush=True)
