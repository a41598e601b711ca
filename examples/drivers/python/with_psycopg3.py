"""Credits accounts with psycopg 3, on a connection per delivery, and marks events with COPY."""

import json
import os
import sys
from typing import Any

import psycopg


def handle(event: dict[str, Any]) -> None:
    # Under autocommit the block is no transaction, so the credit outlives a mark that fails.
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=bool(os.getenv("BROKEN"))) as connection:
        connection.execute("UPDATE accounts SET balance = balance + %(amount)s WHERE id = %(account)s", event)
        with connection.cursor().copy("COPY processed_events (id) FROM STDIN") as copy:
            copy.write_row([event["id"]])


for line in sys.stdin:
    message = json.loads(line)
    answer = {"delivery": message["delivery"], "ack": True}
    try:
        handle(message["body"])
    except psycopg.errors.UniqueViolation:
        pass
    except psycopg.Error as error:
        answer.update(ack=False, error=str(error))
    print(json.dumps(answer), flush=True)
