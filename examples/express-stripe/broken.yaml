schema: schema.sql
events: events.jsonl
consumer:
  command: [node, server.js, broken]
  env: {STRIPE_WEBHOOK_SECRET: whsec_test}
  http:
    path: /webhooks
    sign: {scheme: stripe, secret: whsec_test}
