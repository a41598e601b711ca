CREATE TABLE stripe_events (id text PRIMARY KEY, received_at timestamptz NOT NULL DEFAULT now());
CREATE TABLE wallets (customer text PRIMARY KEY, cents bigint NOT NULL);
