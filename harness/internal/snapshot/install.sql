-- The undo log. A row version is named by its ctid, so tables need no keys. A
-- version that was replaced is a starting row unless a logged transaction made it.
CREATE SCHEMA IF NOT EXISTS redeliver;
CREATE UNLOGGED TABLE IF NOT EXISTS redeliver.log (rel oid, made tid, made_by xid, old text, old_by xid)
    WITH (autovacuum_enabled = false, vacuum_truncate = false);
GRANT USAGE ON SCHEMA redeliver TO PUBLIC;
GRANT INSERT ON redeliver.log TO PUBLIC;

CREATE OR REPLACE FUNCTION redeliver.log_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO redeliver.log VALUES (TG_RELID, NEW.ctid, NEW.xmin, OLD::text, OLD.xmin);
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION redeliver.log_truncate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('INSERT INTO redeliver.log SELECT tableoid, NULL, NULL, (t.*)::text, xmin FROM ONLY %s t', TG_RELID::regclass);
    RETURN NULL;
END $$;

CREATE OR REPLACE VIEW redeliver.relations AS
SELECT c.oid, c.relkind, c.relname, n.nspname, format('%I.%I', n.nspname, c.relname) AS quoted,
       EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'redeliver_row') AS tracked
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid >= 16384 AND c.relpersistence <> 't' AND n.nspname NOT IN ('redeliver', 'information_schema')
  AND pg_has_role(c.relowner, 'USAGE');

DO $$
DECLARE
    name text;
BEGIN
    FOR name IN SELECT quoted FROM redeliver.relations WHERE relkind = 'r' AND NOT tracked LOOP
        EXECUTE format('CREATE TRIGGER redeliver_row AFTER INSERT OR UPDATE OR DELETE ON %s
                        FOR EACH ROW EXECUTE FUNCTION redeliver.log_row()', name);
        EXECUTE format('CREATE TRIGGER redeliver_truncate BEFORE TRUNCATE ON %s
                        EXECUTE FUNCTION redeliver.log_truncate()', name);
    END LOOP;
    -- Values that a backend has cached would outlive a reset.
    FOR name IN SELECT quoted FROM redeliver.relations JOIN pg_sequence ON seqrelid = oid WHERE seqcache > 1 LOOP
        EXECUTE format('ALTER SEQUENCE %s CACHE 1', name);
    END LOOP;
END $$;

DELETE FROM redeliver.log;
