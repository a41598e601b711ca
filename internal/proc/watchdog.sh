#!/bin/sh
# Reads "+kind:what" and "-kind:what", and when input ends, cleans up what is still listed.
trap '' HUP INT TERM
variable=$1
shift

running() { kill -s 0 "$1" && ! grep -qs "^State:.Z" "/proc/$1/status"; }

while IFS= read -r line; do
	case $line in
	+*) set -- "$@" "${line#+}" ;;
	-*) for job; do
		shift
		[ "$job" = "${line#-}" ] || set -- "$@" "$job"
	done ;;
	esac
done

for job; do
	case $job in
	group:*) case " $* " in
		*" quit:${job#*:} "*) kill -s QUIT "${job#*:}" ;;
		*) kill -s KILL -- "-${job#*:}" ;;
		esac ;;
	esac
done

for job; do
	case $job in
	quit:*)
		tries=100
		while [ $((tries -= 1)) -gt 0 ] && running "${job#*:}"; do sleep 0.02; done
		kill -s KILL -- "-${job#*:}"
		;;
	esac
done

# Descendants that left their group still carry the variable.
grep -ls "$variable=" /proc/[0-9]*/environ | cut -d/ -f3 | xargs kill -s KILL

for job; do
	case $job in
	dir:*) rm -rf -- "${job#*:}" || { sleep 1 && rm -rf -- "${job#*:}"; } ;;
	container:*) docker rm --force --volumes "${job#*:}" ;;
	esac
done
