# Fails as duplicated, in one delivery: the driver runs the UPDATE again after a clean close.
schema: ../../schema.sql
events: ../../payment.jsonl
consumer:
  command: [../bin/libpq, autocommit]
