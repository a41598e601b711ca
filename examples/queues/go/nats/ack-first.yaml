# Fails as lost: the ack comes before the work.
schema: ../../schema.sql
events: ../../payments.jsonl
consumer:
  command: [../bin/nats, ack-first]
  nats:
    subject: payments.received
    stream: PAYMENTS
