schema: schema.sql
seed: seed.sql
events: events.jsonl
watch: 50ms
consumer:
