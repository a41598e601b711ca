# Fails as lost: a failed record is skipped, and the next commit covers it.
schema: ../../schema.sql
events: ../../payments.jsonl
consumer:
  command: [../bin/kafka, skip-errors]
  timeout: 2s
  kafka:
    topic: payments
