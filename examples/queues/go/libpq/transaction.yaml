# Passes: a statement in a transaction is never run again.
schema: ../../schema.sql
events: ../../payment.jsonl
consumer:
  command: [../bin/libpq, transaction]
