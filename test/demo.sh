#!/bin/bash
# Shows a session from start to end, in a scratch home with a made-up secret.
set -euo pipefail

if [ -z "${DEMO_HOME:-}" ]; then
	home=$(mktemp -d)
	trap 'rm -rf "$home"' EXIT
	mkdir -p "$home"/{.local/bin,.config/clawagent,project,run}
	cp build/{clawagent,claw-run,claw-shim} "$home/.local/bin/"
	cp "$0" "$(dirname "$0")/demo-server.py" "$home/"
	drop=()
	if [ "$(id -u)" = 0 ]; then
		chown -R clawtest: "$home"
		drop=(setpriv --reuid clawtest --regid clawtest --clear-groups)
	fi
	"${drop[@]}" env -i -C "$home/project" DEMO_HOME=1 HOME="$home" XDG_RUNTIME_DIR="$home/run" \
		PATH="$home/.local/bin:/usr/bin:/bin" bash "$home/demo.sh"
	exit
fi

trap 'clawagent revoke --all --kill >/dev/null; clawagent stop >/dev/null; kill ${server:-}' EXIT
step() { printf '\n# %s\n' "$1"; }
outside() {
	echo "\$ $*"
	"$@"
}

# inside STATUS COMMAND runs a command in the sandbox; any other status ends the demo.
inside() {
	echo "inside\$ $2"
	echo "{ $2; } </dev/null 2>&1; echo \"status \$?\"" >&"${sandbox[1]}"
	while IFS= read -r line <&"${sandbox[0]}" && [[ $line != "status "* ]]; do echo "$line"; done
	[ "$1" = 0 ] || echo "($line)"
	[ "$line" = "status $1" ]
}

# You have a clone of acme/app, and a file that git does not track.
git config --global user.name You
git config --global user.email you@example.com
git init -q -b main
echo '# App' >README.md
git add README.md
git commit -qm 'Begin'
git clone -q --bare . ~/repos/acme/app.git
git remote add origin git@github.com:acme/app.git
echo 'My only copy.' >notes.txt

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 -subj /CN=demo \
	-addext subjectAltName=DNS:github.com,DNS:docs.example.com -keyout ~/server.key -out ~/server.pem 2>/dev/null
exec 3< <(exec python3 ~/demo-server.py ~/server.pem ~/server.key ~/repos 2>/dev/null)
server=$!
read -r port <&3
export SSL_CERT_FILE=~/server.pem
cat >~/.config/clawagent/config.yaml <<END
http_proxy:
  upstream_ca: ~/server.pem
  connect_to: {'github.com:443': '127.0.0.1:$port', 'docs.example.com:443': '127.0.0.1:$port'}
END

step "Set up: the agent may push to agent/*, and must ask for a new host"
echo '$ clawagent init --tool github-pr --egress ask'
clawagent init --tool github-pr --egress ask >/dev/null
echo '$ gh auth token | clawagent secret set github-token'
echo made-up-secret-4f9a1c77 | clawagent secret set github-token

step "A session"
echo '$ claw-run --name fix -- bash'
coproc sandbox { claw-run --name fix -- bash 2>&1; }
launcher=$!
inside 0 'echo Fixed. >>README.md && git commit -qam "Fix a typo" && rm notes.txt'

step "A push is judged by its ref"
inside 0 'git push origin HEAD:agent/typo'
inside 1 'git push origin HEAD:main'

step "A new host is refused until you approve it"
fetch='curl -sS https://docs.example.com/'
inside 0 "$fetch"
outside clawagent approvals
outside clawagent approve "$(clawagent approvals | awk '/from session/ { id = $1 } /connect to/ { print id }')" --session
inside 0 "$fetch"

step "A search for the token finds nothing"
inside 1 '{ env; cat /proc/*/environ; grep -rah -D skip . ~ /tmp /run; } 2>/dev/null | grep -ac "made-up-secre[t]"'

step "Revoke, from another terminal"
outside clawagent revoke fix
inside 128 'git push origin HEAD:agent/more'
echo exit 0 >&"${sandbox[1]}"
wait "$launcher"

step "The receipt"
outside clawagent report

step "Undo"
outside clawagent undo
outside cat notes.txt
outside clawagent verify
