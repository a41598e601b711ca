CREATE TABLE shipments (id serial PRIMARY KEY, order_id text NOT NULL, created_at timestamptz NOT NULL DEFAULT now());
