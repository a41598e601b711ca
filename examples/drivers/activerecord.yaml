schema: schema.sql
events: events.jsonl
consumer:
  command: [ruby, ruby/consumer.rb]
