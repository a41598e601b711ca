schema: schema.sql
events: events.jsonl
consumer:
  command: [node, node/postgres-js.js]
