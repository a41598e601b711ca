"""A correct stdio consumer that takes twelve statements for each event."""

import json
import os
import sys
from typing import Any

import psycopg2

SIGN = {"placed": 0, "paid": 1, "shipped": 0, "refunded": -1}


def handle(cursor: Any, event: dict[str, Any]) -> None:
    kind = event["type"]
    cursor.execute("INSERT INTO processed VALUES (%(id)s) ON CONFLICT DO NOTHING", event)
    if cursor.rowcount == 0:
        return
    cursor.execute("SELECT spent FROM customers WHERE id = %(customer)s FOR UPDATE", event)
    spent = cursor.fetchone()[0]
    cursor.execute("SELECT price FROM products WHERE id = %(product)s", event)
    amount = SIGN[kind] * cursor.fetchone()[0] * event["quantity"]
    cursor.execute("INSERT INTO orders VALUES (%(order)s, %(customer)s) ON CONFLICT DO NOTHING", event)
    cursor.execute(f"UPDATE orders SET {kind} = true WHERE id = %(order)s", event)
    cursor.execute("UPDATE products SET stock = stock - %s WHERE id = %s", (SIGN[kind], event["product"]))
    cursor.execute(
        "UPDATE customers SET spent = %s, events = events + 1 WHERE id = %s", (spent + amount, event["customer"])
    )
    cursor.execute(
        'INSERT INTO entries ("order", kind, amount) VALUES (%s, %s, %s) RETURNING id', (event["order"], kind, amount)
    )
    payload = json.dumps({"entry": cursor.fetchone()[0], "type": kind})
    cursor.execute("INSERT INTO outbox (payload) VALUES (%s)", (payload,))
    cursor.execute("INSERT INTO totals VALUES (%s, 1) ON CONFLICT (kind) DO UPDATE SET n = totals.n + 1", (kind,))


def main() -> None:
    connection = None
    for line in sys.stdin:
        delivery = json.loads(line)
        try:
            if connection is None or connection.closed:
                connection = psycopg2.connect(os.environ["DATABASE_URL"])
            with connection, connection.cursor() as cursor:
                handle(cursor, delivery["body"])
            ack = True
        except psycopg2.Error:
            ack = False
        print(json.dumps({"delivery": delivery["delivery"], "ack": ack}), flush=True)


main()
