#!/bin/sh
# Installs PostgreSQL, PgBouncer, MariaDB, MySQL, Redis and their clients.
set -eu

root=${XDG_CACHE_HOME:-$HOME/.cache}/clawagent-heavy/databases
sudo=sudo
if [ "$(id -u)" = 0 ]; then
	root=/opt/clawagent-heavy/databases sudo=
fi

missing=
for package in postgresql python3-psycopg2 pgbouncer mariadb-server-core mariadb-client-core redis-server redis-tools; do
	dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
if [ -n "$missing" ] && command -v apt-get >/dev/null; then
	echo "installing with apt-get:$missing"
	$sudo apt-get update -qq
	# shellcheck disable=SC2086
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
fi
[ -d "$root/node_modules/pg" ] || npm install --silent --prefix "$root" pg@8
if [ ! -x "$root/mysql/bin/mysqld" ] && command -v micromamba >/dev/null; then
	micromamba create -q -y -p "$root/mysql" -c conda-forge mysql-server mysql-client
fi
