# Fails as duplicated: a redelivery credits again.
schema: ../schema.sql
events: ../payments.jsonl
consumer:
  command: [/usr/bin/python3, consumer.py, no-guard]
  amqp:
    queue: payments
