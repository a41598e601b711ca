# Fails as duplicated: a handler that is killed after its write runs again.
migrate: [node, worker.js, migrate]
seed: ../schema.sql
events: ../payment.jsonl
consumer:
  command: [node, worker.js, plain]
  sql:
    enqueue_command: [node, worker.js, send]
settled: SELECT NOT EXISTS (SELECT FROM pgboss.job WHERE state < 'completed')
ignore: [pgboss.*]
