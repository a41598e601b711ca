#!/bin/sh
# Takes the arguments that the official image does.
exec redis-server "$@"
