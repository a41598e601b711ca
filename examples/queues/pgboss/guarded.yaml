# Passes: the guard and the credit are one statement.
migrate: [node, worker.js, migrate]
seed: ../schema.sql
events: ../payment.jsonl
consumer:
  command: [node, worker.js, guarded]
  sql:
    enqueue_command: [node, worker.js, send]
settled: SELECT NOT EXISTS (SELECT FROM pgboss.job WHERE state < 'completed')
ignore: [pgboss.*]
