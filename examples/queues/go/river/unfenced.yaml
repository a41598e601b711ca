# Fails as duplicated: a worker that stalls past its rescue commits as well.
migrate: [../bin/river, migrate]
seed: ../../schema.sql
events: ../../payment.jsonl
consumer:
  command: [../bin/river, unfenced]
  sql:
    enqueue: INSERT INTO river_job (kind, args, max_attempts) VALUES ('payment', @body, 25)
settled: SELECT NOT EXISTS (SELECT FROM river_job WHERE finalized_at IS NULL)
ignore: [river_job, river_leader, river_queue]
