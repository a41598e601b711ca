# Passes: the guard and the credit commit together, and the ack follows.
schema: ../../schema.sql
events: ../../payments.jsonl
consumer:
  command: [../bin/nats, correct]
  nats:
    subject: payments.received
    stream: PAYMENTS
