schema: schema.sql
events: events.jsonl
consumer:
  command: [/usr/bin/python3, consumer.py, fixed]
