schema: schema.sql
events: events.jsonl
consumer:
  command: [go/bin/gorm]
