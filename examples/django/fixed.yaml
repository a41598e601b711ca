migrate: [/usr/bin/python3, manage.py, migrate]
seed: seed.sql
events: events.jsonl
consumer:
  command: [/usr/bin/python3, manage.py, runserver, --noreload, "127.0.0.1:${PORT}"]
  http: {path: /fixed/}
