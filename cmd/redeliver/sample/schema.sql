CREATE TABLE accounts (
    id      text PRIMARY KEY,
    balance bigint NOT NULL
);

CREATE TABLE processed (
    event_id text PRIMARY KEY,
    at       timestamptz NOT NULL DEFAULT now()
);
