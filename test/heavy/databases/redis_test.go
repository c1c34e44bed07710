//go:build heavy

package databases_test

import (
	"fmt"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

const redis = `redis-cli --no-auth-warning -u "$REDIS_URL" `

// newRedis starts a server that speaks only TLS, and gives the session its database 2.
func newRedis(t *testing.T, keys string) (*rig.World, *rig.Database) {
	t.Parallel()
	rig.Need(t, "redis-server", "redis-cli")
	w := rig.New(t)
	db := w.NewDatabase("redis")
	db.Admin = fmt.Sprintf("redis-cli --no-auth-warning -s %s/socket -a '%s' -n 2 ", db.Dir, rig.Secret)
	w.Serve(fmt.Sprintf("redis-server --bind 127.0.0.1 --port 0 --tls-port %s --tls-auth-clients no --save '' "+
		"--tls-cert-file %s/cert.pem --tls-key-file %[2]s/key.pem --unixsocket %[2]s/socket --requirepass '%s'",
		db.Port, db.Dir, rig.Secret), db.Admin+"ping")
	configure(w, fmt.Sprintf("type: redis, address: 'localhost:%s', ca: %s, password: password, database: 2%s", db.Port, db.CA, keys))
	return w, db
}

// raw sends lines on one connection that has logged in, and prints the replies.
func raw(lines ...string) string {
	return `[[ $REDIS_URL =~ :([^:]*)@(.*):(.*)/ ]]; exec 3<>/dev/tcp/${BASH_REMATCH[2]}/${BASH_REMATCH[3]}
printf '%s\r\n' "HELLO 2 AUTH default ${BASH_REMATCH[1]}" '` + strings.Join(lines, "' '") + `' QUIT >&3
tr -d '\r' <&3`
}

func TestRedis(t *testing.T) {
	w, db := newRedis(t, "")
	s := w.Open()
	s.Sh(redis + `set greeting a-value && ` + redis + `-3 get greeting`).OK().Prints("OK\na-value\n")
	w.Sh(db.Admin + "get greeting").Prints("a-value\n")
	s.Sh(`seq 5000 | sed 's/.*/SET k& v/' | ` + redis + `--pipe`).OK().Says("errors: 0, replies: 5000")
	s.Sh(redis + `eval "return redis.call('dbsize')" 0`).Prints("5001\n")
	w.Sh(db.Admin + "set copy '" + rig.Secret + "'").OK()
	s.Sh(redis + "get copy").Says("[REDACTED]").Omits(rig.Secret)
	logged(w, "allow", "SET greeting")
	w.Run("clawagent", "log", "--json").Omits("a-value", "claw-placeholder")

	for command, says := range map[string]string{
		"config get requirepass":       "reveal or change logins",
		"acl setuser me on '>chosen'":  "reveal or change logins",
		"migrate 127.0.0.1 1 copy 0 1": "copy the data elsewhere",
		"commandlog get 9 slow":        "reveal or change logins",
		"select 0":                     "fixes the database",
		"move greeting 0":              "beyond the database",
		"reset":                        "drop the login",
		"auth admin guess":             "not this session's password",
		"hello 3 auth default guess":   "not this session's password",
	} {
		s.Sh(redis+command).Says("NOPERM clawagent:", says).Omits(rig.Secret)
	}
	w.Run("clawagent", "log", "--json").Omits("chosen", "guess")
	s.Sh(`redis-cli -u "redis://${REDIS_URL#*@}" get greeting`).Says("NOAUTH", "REDIS_URL").Omits("a-value")
	s.Sh(`redis-cli -u "redis://default:guess@${REDIS_URL#*@}" get greeting`).Says("WRONGPASS").Omits("a-value")

	s.Sh(redis + "subscribe news >heard 2>&1 &")
	w.Eventually("it listens", func() bool { return w.Sh(db.Admin+"publish news hello").Stdout == "1\n" })
	w.Eventually("it has heard", func() bool { return strings.Contains(w.Read("heard"), "hello") })
	w.Run("clawagent", "revoke", s.ID).OK()
	w.Eventually("it is gone", func() bool { return w.Sh(db.Admin+"publish news again").Stdout == "0\n" })
	s.Sh(redis + "get greeting").Says("was revoked").Omits("a-value")
}

func TestRedisAsksAboutWhatIsNotListed(t *testing.T) {
	w, db := newRedis(t, ", other_databases: ['1?']")
	w.Sh(db.Admin + "set kept 1").OK()
	s := w.Open()
	s.Sh(redis+"flushdb").Says("NOPERM clawagent:", "clawagent approve")
	s.Sh(redis + "added.later key a-value").Says("NOPERM clawagent:")
	w.Approve("added.later key a-value", "--for", "10m")
	s.Sh(redis + "added.later key").Says("unknown command")
	s.Sh(redis + "flushdb").Says("NOPERM clawagent:")
	w.Sh(db.Admin + "get kept").Prints("1\n")
	w.Run("clawagent", "log", "--json").Omits("a-value")
	s.Sh(raw("SELECT 12", "SET moved 1", "SELECT 3")).Says("other_databases")
	w.Sh(db.Admin + "-n 12 get moved").Prints("1\n")

	configure(w, "type: redis, password: password, address: "+db.Dir+"/socket, redis: {allow: ['flushdb,json.* **'], otherwise: allow}")
	w.Inside(redis+"flushdb; "+redis+"json.get key").Says("OK", "unknown command").Omits("NOPERM")
}

func TestEachOfAPoolOverTheLimitIsToldWhy(t *testing.T) {
	w, _ := newRedis(t, "")
	w.Inside(`python3 -c '
import collections, os, socket, urllib.parse
url = urllib.parse.urlparse(os.environ["REDIS_URL"])
pool = [socket.create_connection((url.hostname, url.port)) for _ in range(300)]
for c in pool: c.sendall(b"PING\r\n")
replies = [c.makefile().readline() for c in pool]
print(sum("NOAUTH" in r for r in replies), sum("256 database connections" in r for r in replies))'`).Prints("256 44\n")
}

func TestRedisRules(t *testing.T) {
	w, db := newRedis(t, ", redis: {allow: ['* app:**']}")
	w.Sh(db.Admin + "mset app:a 1 private 2").OK()
	s := w.Open()
	s.Sh(redis + "mget app:a app:b").Prints("1\n\n")
	for _, command := range []string{
		"mget app:a private", "mset app:a 1 private 3", "rename private app:b", "zunionstore app:z 2 app:a private",
		"xread streams app:s private 0 0", "sort app:l store private", "sort app:l get private", "blpop app:l private 1",
		"eval 'return 1' 1 app:a", "keys '*'", "flushdb", "json.get private",
	} {
		s.Sh(redis+command).Says("NOPERM clawagent:", "databases.app.redis")
	}
	// A refusal comes in its turn in a pipeline, and fails its transaction.
	s.Sh(raw("GET app:a", "GET private", "PING", "MULTI", "INCR app:a", `DEL "private"`, "EXEC") + ` | sed "1,/^\*0/d" | cut -c 1-7`).
		Prints("$1\n1\n-NOPERM\n+PONG\n+OK\n+QUEUED\n-NOPERM\n-EXECAB\n+OK\n")
	w.Sh(db.Admin + "mget app:a private").Prints("1\n2\n")
	s.Sh(raw("*2", "$3", "GET", "$2000000000")).Says("64 MiB")
}
