# Fails as lost: the offset is committed before the work.
schema: ../../schema.sql
events: ../../payments.jsonl
consumer:
  command: [../bin/kafka, commit-first]
  kafka:
    topic: payments
