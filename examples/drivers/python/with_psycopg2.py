"""Credits accounts on one psycopg2 connection, and exits on any error to be started again."""

import json
import os
import sys

import psycopg2

connection = psycopg2.connect(os.environ["DATABASE_URL"])

for line in sys.stdin:
    message = json.loads(line)
    event = message["body"]
    with connection, connection.cursor() as cursor:
        cursor.execute("INSERT INTO processed_events (id) VALUES (%(id)s) ON CONFLICT DO NOTHING", event)
        if os.getenv("BROKEN"):
            connection.commit()  # the event now counts as processed, whatever becomes of the credit
        if cursor.rowcount:
            cursor.execute("UPDATE accounts SET balance = balance + %(amount)s WHERE id = %(account)s", event)
    print(json.dumps({"delivery": message["delivery"], "ack": True}), flush=True)
