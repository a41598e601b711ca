CREATE TABLE accounts (id text PRIMARY KEY, balance bigint NOT NULL);
CREATE TABLE processed (event_id text PRIMARY KEY);

INSERT INTO accounts VALUES ('alice', 0);
