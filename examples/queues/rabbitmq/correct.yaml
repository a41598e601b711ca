# Passes: the guard and the credit commit together, and the ack follows.
schema: ../schema.sql
events: ../payments.jsonl
consumer:
  command: [/usr/bin/python3, consumer.py, correct]
  amqp:
    queue: payments
