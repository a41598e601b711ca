# Fails as duplicated: a redelivery credits again.
schema: ../../schema.sql
events: ../../payments.jsonl
consumer:
  command: [../bin/nats, no-guard]
  nats:
    subject: payments.received
    stream: PAYMENTS
