# Fails as lost: the broker forgets a message as it sends it.
schema: ../schema.sql
events: ../payments.jsonl
consumer:
  command: [/usr/bin/python3, consumer.py, auto-ack]
  amqp:
    queue: payments
