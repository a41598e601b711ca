# Passes: the guard and the credit commit together, and the offset follows.
schema: ../../schema.sql
events: ../../payments.jsonl
consumer:
  command: [../bin/kafka, correct]
  kafka:
    topic: payments
