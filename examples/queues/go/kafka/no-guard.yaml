# Fails as duplicated: a record that is read again credits again.
schema: ../../schema.sql
events: ../../payments.jsonl
consumer:
  command: [../bin/kafka, no-guard]
  kafka:
    topic: payments
