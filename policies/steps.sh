# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=sh
#
# What the examples' scripts share. Each step prints a command and its output, and ends the script
# if it turns out otherwise than described. Commands run in the example's folder.

set -eu

die() {
	echo "$0: $*" >&2
	exit 1
}

# An example replaces the whole policy, so it must not run on a machine that matters.
command -v monitorctl >/dev/null || die "this is for a throw-away guest: vm/run -- $0"

cd "$(dirname "$0")"
export PYTHONPATH="$PWD/../../client-lib/python"
export CITADEL_IFC_LIBRARY="$PWD/../../build/lib/libcitadel-ifc.so.0"

servers=
trap '[ -z "$servers" ] || kill $servers 2>/dev/null || :' EXIT

say() {
	printf '\n# %s\n' "$*"
}

become() {
	exec setpriv --reuid "$1" --regid "$(id -g "$1")" --clear-groups sh -c "$2" </dev/null
}

step() {
	printf '%s$ %s\n' "$2" "$3"
	output=$(become "$2" "$3" 2>&1) && outcome=allowed || outcome=refused
	[ -z "$output" ] || printf '%s\n' "$output"
	[ "$outcome" = "$1" ] || die "this should have been $1"
	case $output in
	*"${4-}"*) echo "[$outcome]" ;;
	*) die "the output should have held: $4" ;;
	esac
}

# allowed USER COMMAND [TEXT]: it succeeds, and prints TEXT.
allowed() {
	step allowed "$@"
}

# refused USER COMMAND TEXT: it fails, and prints TEXT.
refused() {
	step refused "$@"
}

# serve USER COMMAND PORT: it runs until the script ends, and listens on this TCP port.
serve() {
	printf '%s$ %s &\n' "$1" "$2"
	become "$1" "exec $2" &
	servers="$servers $!"
	until grep -q ":$(printf %04X "$3") 00000000:0000 0A" /proc/net/tcp; do
		kill -0 $! 2>/dev/null || die "the server has ended"
		sleep 0.3
	done
}
