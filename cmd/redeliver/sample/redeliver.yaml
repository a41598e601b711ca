# Run this with `redeliver check`. Paths are relative to this file, and commands
# run in its folder. Only schema (or migrate), events and consumer.command are required.

schema: schema.sql                  # SQL that makes the tables, or instead:
# migrate: [npm, run, migrate]      # a command that does so through DATABASE_URL
seed: seed.sql                      # starting rows

events: events.jsonl                # one JSON value a line, a JSON array, or a folder of .json files
event:
  id: id                            # dotted paths into an event
  key: account_id
  # envelope: true                  # each event is {id, headers, body}, for ids that travel in headers
# ordering: per-key                 # a key's next event is sent only once the last is acked
# max_attempts: 10                  # deliveries of an event after the faults have stopped
# max_delay: 72h                    # how late a duplicate can come

consumer:
  command: [python3, consumer.py]   # gets DATABASE_URL and PG*, and speaks JSON lines on stdin and stdout
  # env: {DSN: "${DATABASE_URL}"}   # ${DATABASE_URL}, ${PORT} and ${INSTANCE} expand here and in command
  # workers: [[celery, worker]]     # further processes of each instance
  # start_timeout: 60s
  # timeout: 5s                     # silence after which a delivery counts as unacked
  # batch: 1                        # the most events in one delivery
  # http:                           # for a server: it listens on PORT, and a 2xx is an ack
  #   path: /webhooks
  #   ready: /health
  #   reject: [422]                 # statuses that are a final no
  #   headers: {X-Event-Id: "${EVENT_ID}"}
  #   sign: {scheme: stripe, secret: whsec_test}    # stripe, github, shopify or standard-webhooks
  #   idempotency: {profile: ietf, change: amount}  # hold an API to the Idempotency-Key rules

must_apply: true                    # an acked event that changes nothing is lost
invariants:                         # a returned row is a violation
  - name: no overdraft
    sql: SELECT id FROM accounts WHERE balance < 0
# atomic: false                     # an event is a workflow of several transactions
# converges: true                   # every order of the events must end alike
# same_response: true               # a repeat must get the first answer
# response_ignore: [replayed]
# ignore: [delivery_log, inbox.attempts]            # tables or columns left out of the comparison
# dead_letters: SELECT event_id FROM dead_letters   # events that the consumer gave up on

# settled: SELECT NOT EXISTS (SELECT FROM inbox WHERE done_at IS NULL)  # true once background work has drained
# effects:                          # outside services, played by a stub whose URL is in env
#   - {name: payments, env: PAYMENTS_URL, dedupe_header: Idempotency-Key, reply: {id: "ch_${CALL}"}}
# chores:                           # SQL that runs beside the consumer
#   - {name: retention, sql: "DELETE FROM processed WHERE at < now() - interval '7 days'"}
# redis: true                       # a scratch Redis in REDIS_URL
