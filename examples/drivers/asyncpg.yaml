schema: schema.sql
events: events.jsonl
consumer:
  command: [/usr/bin/python3, python/with_asyncpg.py]
