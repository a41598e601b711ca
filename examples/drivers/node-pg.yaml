schema: schema.sql
events: events.jsonl
consumer:
  command: [node, node/node-pg.js]
