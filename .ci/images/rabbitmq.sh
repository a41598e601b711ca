#!/bin/sh
# Like the official image, it has the management plugin on and reads RABBITMQ_DEFAULT_USER.
export HOME=/tmp
export RABBITMQ_MNESIA_BASE=$HOME RABBITMQ_LOG_BASE=$HOME RABBITMQ_LOGS=- RABBITMQ_NODENAME=rabbit@localhost
export RABBITMQ_ENABLED_PLUGINS_FILE=$HOME/plugins
echo '[rabbitmq_management].' >"$RABBITMQ_ENABLED_PLUGINS_FILE"
PATH=/usr/lib/erlang/bin:$PATH exec /usr/lib/rabbitmq/lib/*/sbin/rabbitmq-server
