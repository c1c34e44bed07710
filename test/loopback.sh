#!/bin/sh
# Runs a Go command in a network namespace that has nothing but loopback, with a clean environment.
set -eu

# The tests build the programs and their own helpers, so fetch every module while there is a network.
go mod download
sudo=sudo
[ "$(id -u)" != 0 ] || sudo=

# A user namespace would do without sudo, but firejail cannot run in one.
# shellcheck disable=SC2016
exec $sudo unshare --net sh -c 'ip link set lo up && exec "$@"' - \
	setpriv --reuid "$(id -u)" --regid "$(id -g)" --init-groups \
	env -i HOME="$HOME" PATH="$PATH" CI="${CI:-}" XDG_CACHE_HOME="${XDG_CACHE_HOME:-}" CGO_ENABLED=0 GOGC="${GOGC:-}" \
	GOFLAGS="$(go env GOFLAGS)" GOMODCACHE="$(go env GOMODCACHE)" GOCACHE="$(go env GOCACHE)" "$@"
