CREATE TABLE totals (amount numeric NOT NULL);
CREATE TABLE processed (id text PRIMARY KEY);
