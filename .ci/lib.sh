# shellcheck shell=bash
# Shared by the stages, each of which can be run alone from any directory.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# tools is outside the home directory because PostgreSQL, which refuses root, must be able to read it.
tools=${REDELIVER_CI_TOOLS:-/opt/redeliver-ci}
PATH=$tools/bin:$PATH:/usr/local/go/bin:/usr/sbin:/sbin
failed=0

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# files lists the repository's files that match the patterns, new ones too.
files() {
	git -c safe.directory="$PWD" ls-files --cached --others --exclude-standard -- "$@"
}

# folders lists the folders that hold a file of that name.
folders() {
	files "$1" "*/$1" | xargs -r -d '\n' dirname
}

# tests_with lists the folders whose Go tests contain the text.
tests_with() {
	files '*_test.go' | xargs -d '\n' grep -lF "$1" | xargs -r -d '\n' dirname | sort -u
}

# try runs a command and goes on if it fails, so that one run shows every failure. Stages end with finish.
try() {
	echo "+ $*"
	"$@" || {
		echo "FAILED: $*" >&2
		failed=1
	}
}

finish() { return "$failed"; }

inside() (cd "$1" && shift && "$@")

# Outside a checkout the stages would find no files, and pass.
files go.mod >/dev/null
