# Passes: the worker locks its job and checks that the attempt is still its own.
migrate: [../bin/river, migrate]
seed: ../../schema.sql
events: ../../payment.jsonl
consumer:
  command: [../bin/river, fenced]
  sql:
    enqueue: INSERT INTO river_job (kind, args, max_attempts) VALUES ('payment', @body, 25)
settled: SELECT NOT EXISTS (SELECT FROM river_job WHERE finalized_at IS NULL)
ignore: [river_job, river_leader, river_queue]
