CREATE TABLE accounts (id text PRIMARY KEY, balance bigint NOT NULL, updated_at timestamptz);
CREATE TABLE processed_events (id text PRIMARY KEY, created_at timestamptz NOT NULL DEFAULT now());
INSERT INTO accounts (id, balance) VALUES ('acct_1', 0);
