"""Credits payments from a RabbitMQ queue. Usage: consumer.py correct|no-guard|auto-ack"""

import json
import os
import sys
from contextlib import closing

import pika
import psycopg2
from pika.adapters.blocking_connection import BlockingChannel
from pika.spec import Basic, BasicProperties

GUARD = sys.argv[1] != "no-guard"
AUTO_ACK = sys.argv[1] == "auto-ack"


def credit(message_id: str, body: bytes) -> None:
    payment = json.loads(body)
    with closing(psycopg2.connect(os.environ["DATABASE_URL"])) as db, db, db.cursor() as sql:
        if GUARD:
            sql.execute("INSERT INTO processed VALUES (%s) ON CONFLICT DO NOTHING", [message_id])
            if sql.rowcount == 0:
                return
        sql.execute(
            "UPDATE accounts SET balance = balance + %(amount)s WHERE id = %(account)s",
            payment,
        )


def handle(channel: BlockingChannel, method: Basic.Deliver, properties: BasicProperties, body: bytes) -> None:
    try:
        credit(properties.message_id, body)
    except psycopg2.Error as error:
        print(error, file=sys.stderr)
        if not AUTO_ACK:
            channel.basic_nack(method.delivery_tag, requeue=True)
    else:
        if not AUTO_ACK:
            channel.basic_ack(method.delivery_tag)


def main() -> None:
    channel = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])).channel()
    channel.queue_declare("payments", durable=True)
    channel.basic_qos(prefetch_count=10)
    channel.basic_consume("payments", handle, auto_ack=AUTO_ACK)
    channel.start_consuming()


if __name__ == "__main__":
    main()
