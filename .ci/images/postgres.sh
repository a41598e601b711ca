#!/bin/sh
# Takes the variables and arguments that the official image does.
set -eu
echo "$POSTGRES_PASSWORD" >"$PGDATA.password"
# shellcheck disable=SC2086 # a list of arguments
initdb --username postgres --pwfile "$PGDATA.password" --auth-host scram-sha-256 --encoding UTF8 ${POSTGRES_INITDB_ARGS-}
echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
exec "$@"
