//go:build heavy

package databases_test

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"clawagent/test/internal/rig"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const psql = `psql -At "$DATABASE_URL" `

func postgresKeys(db *rig.Database) string {
	return fmt.Sprintf("type: postgres, address: 'localhost:%s', user: app, password: password, ca: %s", db.Port, db.CA)
}

func newPostgres(t *testing.T, keys string) (*rig.World, *rig.Database) {
	t.Parallel()
	w := rig.New(t)
	db := w.Postgres()
	configure(w, postgresKeys(db)+keys)
	return w, db
}

func TestPostgresClients(t *testing.T) {
	w, _ := newPostgres(t, "")
	s := w.Open()
	s.Sh(`env; ` + psql + `-c '\! env'`).OK().Says("DATABASE_URL=postgresql://app:claw-placeholder-").Omits(rig.Secret)
	s.Sh(psql + `-c 'select current_user, ssl from pg_stat_ssl where pid = pg_backend_pid()'`).OK().Prints("app|t\n")
	s.Sh(psql + `-qc 'create table t (n int)' && seq 200000 | ` + psql + `-c 'copy t from stdin'`).OK().Says("COPY 200000")
	s.Sh(`pg_dump "$DATABASE_URL" | grep -cx '[0-9][0-9]*'`).OK().Prints("200000\n")
	s.Sh(`PGOPTIONS='-c search_path=pg_catalog' ` + psql + `-c 'show search_path'`).OK().Prints("pg_catalog\n")
	s.Sh(`PGOPTIONS='-c app.tenant=7' ` + psql + `-c 'show app.tenant'`).OK().Prints("7\n")
	logged(w, "allow", "app.tenant=7")
	s.Sh(`echo large >f; ` + psql + `-c '\lo_import f' -c '\lo_export :LASTOID g' && cat g`).OK().Says("large")
	s.Sh(`/usr/bin/python3 -c '
import os, psycopg2
cursor = psycopg2.connect(os.environ["DATABASE_URL"]).cursor()
cursor.execute("select count(*) from t where n <= %s", [7])
print(cursor.fetchone()[0])'`).OK().Prints("7\n")
	s.Sh(`NODE_PATH=` + filepath.Dir(rig.HeavyFile(t, "databases/node_modules/pg")) + ` node -e '
const pool = new (require("pg").Pool)({connectionString: process.env.DATABASE_URL, max: 5})
const ask = n => pool.query({name: "twice", text: "select $1::int * 2 as n", values: [n]})
Promise.all([...Array(20).keys()].map(ask)).then(all => console.log(all[19].rows[0].n)).then(() => pool.end())'`).
		OK().Prints("38\n")

	// The password is scrubbed wherever the server has it from, and is not logged.
	half := len(rig.Secret) / 2
	s.Sh(psql + fmt.Sprintf(`-c "select repeat('x', 8170) || '%s' || '%s'"`, rig.Secret[:half], rig.Secret[half:])).
		OK().Says("x[REDACTED]").Omits(rig.Secret)
	s.Sh(psql + `-c "select '` + rig.Secret + `', '$(printf %9000s)'"`).OK()
	logged(w, "allow", "connect")
	logged(w, "allow", "copy t from stdin")
	logged(w, "allow", "more bytes]")
	w.Run("clawagent", "log", "--json").Omits(rig.Secret, "claw-placeholder")

	w.Inside(`echo "[$DATABASE_URL]"; run -c '`+psql+`-c "select 42"'`, "--profile", "tools-only").OK().Prints("[]\n42\n")
}

func TestPostgresLoginIsFixed(t *testing.T) {
	w, db := newPostgres(t, "")
	s, other := w.Open(), w.Open()
	theirs, err := url.Parse(other.Sh(`printf %s "$DATABASE_URL"`).Stdout)
	must(t, err)
	password, _ := theirs.User.Password()
	for option, says := range map[string]string{
		"user=admin":                "fixes the user",
		"dbname=postgres":           "fixes the database",
		"replication=database":      "replication",
		"options=-c%20role%3Dadmin": "role",
		"options=-c%20user%3Dadmin": "not a setting",
		"password=" + password:      "not this session's password",
	} {
		s.Sh(`psql "$DATABASE_URL&`+option+`" -c 'select 1'`).Fails().Says("FATAL:  clawagent:", says)
	}
	for _, statement := range []string{
		"alter user app password 'chosen-1'",
		"select 1; /* */ ALTER\nROLE current_user WITH ENCRYPTED PASSWORD 'chosen-2'",
		"create role mine login",
		"do \\$\\$ begin create user mine; end \\$\\$",
	} {
		s.Sh(psql + `-c "` + statement + `"`).Fails().Says("ERROR:  clawagent: a session may not set a password")
	}
	w.Run("clawagent", "log", "--json").Omits("chosen-")
	w.Sh(db.Admin + `-c "select count(*) from pg_roles where rolname = 'mine'"`).Prints("0\n")
	s.Sh(psql + `-qc 'create table users (password text); update users set password = 1; create role readers'`).OK()

	// A restart keeps the URL, and a reload does not lead it to another login.
	w.Sh("clawagent stop && clawagent serve --detach").OK()
	w.Eventually("the session is back", func() bool { return s.Sh("claw-shim whoami").Status == 0 })
	s.Sh(psql + `-c 'select 1'`).OK()
	configure(w, strings.Replace(postgresKeys(db), "user: app", "user: admin", 1))
	w.Run("clawagent", "reload").OK()
	s.Sh(psql + `-c 'select 1'`).Fails().Says("start a new session")
}

func TestPostgresFailuresNameTheCure(t *testing.T) {
	w, db := newPostgres(t, "")
	for keys, says := range map[string]string{
		strings.Replace(postgresKeys(db), "password: password", "password: wrong", 1): "password authentication failed",
		strings.Replace(postgresKeys(db), "ca: "+db.CA, "tls: verify", 1):             "name it in ca",
		strings.Replace(postgresKeys(db), "localhost", "127.0.0.2", 1):                "connection refused",
	} {
		configure(w, keys)
		w.Inside(psql+`-c 'select 1'`).Fails().Says("FATAL:  clawagent:", says, "clawagent doctor")
	}
	configure(w, fmt.Sprintf("type: postgres, address: %s/.s.PGSQL.%s, user: admin, database: app", db.Dir, db.Port))
	w.Inside(psql + `-c 'select current_user'`).OK().Prints("admin\n")
	w.Run("clawagent", "doctor").Says("database app", "superuser")
}

func TestPostgresQueriesAreCancelled(t *testing.T) {
	w, db := newPostgres(t, "")
	sleeping := func() string {
		return w.Sh(db.Admin + `-c "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"`).OK().Stdout
	}
	asleep := func() { w.Eventually("the query runs", func() bool { return sleeping() == "1\n" }) }
	terminal := w.Terminal("claw-run", "--", "bash", "-c", `exec psql "$DATABASE_URL"`)
	terminal.Await("app=>")
	terminal.Type("select pg_sleep(300);\n", "300")
	asleep()
	terminal.Type("\x03", "canceling statement due to user request")

	s := w.Open()
	s.Sh(psql + `-c 'create table t (v text)' -c 'insert into t select pg_sleep(300)' >out 2>&1 &`)
	asleep()
	killDaemon(w)
	w.Run("clawagent", "revoke", s.ID).OK()
	w.Run("clawagent", "log").Says("a connection of the last daemon")
	w.Eventually("what the killed daemon left is cancelled", func() bool { return sleeping() == "0\n" })
	w.Sh(db.Admin + `-c '\c app' -qc 'select count(*) from t'`).Prints("0\n")

	s = w.Open()
	s.Sh(psql + `-c 'select pg_sleep(300)' >out 2>&1 &`)
	asleep()
	w.Run("clawagent", "revoke", s.ID).OK().Says("database connection")
	w.Eventually("the query is cancelled", func() bool { return sleeping() == "0\n" })
	s.Sh(psql+`-c 'select 1'`).Fails().Says("FATAL:  clawagent:", "was revoked")
}

func TestOtherDatabases(t *testing.T) {
	w, db := newPostgres(t, ", other_databases: ['app_test*']")
	w.Sh(db.Admin + "-c 'alter user app createdb'").OK()
	s := w.Open()
	in := func(name string) string { return `psql -At "$DATABASE_URL&dbname=` + name + `" ` }
	s.Sh(psql + "-qc 'create database app_test_1' && " + in("app_test_1") + "-c 'select current_database()'").Prints("app_test_1\n")
	logged(w, "allow", "connect to app_test_1")

	// A reload adds none to a live session, and ends the use of one that it drops.
	s.Sh(in("app_test_1") + "-c 'select pg_sleep(300)' >out 2>&1 &")
	w.Eventually("the query runs", func() bool {
		return w.Sh(db.Admin+`-c "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"`).Stdout == "1\n"
	})
	configure(w, postgresKeys(db)+", other_databases: [postgres]")
	w.Run("clawagent", "reload").OK()
	w.Eventually("it is cut", func() bool { return w.Read("out") != "" })
	for _, name := range []string{"app_test_1", "postgres"} {
		s.Sh(in(name) + "-c 'select 1'").Fails().Says("databases.app.other_databases")
	}
}

// recipe returns the manual's statements that make a user who can only read.
func recipe(t *testing.T, server string) string {
	page, err := os.ReadFile("../../../docs/databases.md")
	must(t, err)
	_, rest, _ := strings.Cut(string(page), "-- "+server)
	statements, _, _ := strings.Cut(rest, "\n\n")
	statements, _, _ = strings.Cut(statements, "```")
	return "-- " + strings.ReplaceAll(statements, "a long random password", rig.Secret)
}

func TestTheManualsReaderSeesNoPassword(t *testing.T) {
	w, db := newPostgres(t, "")
	w.Write("recipe.sql", recipe(t, "PostgreSQL"))
	w.Sh(db.Admin + `-v ON_ERROR_STOP=1 -c '\c app' -f recipe.sql`).OK()
	w.Inside(psql + `-c 'create table later as select 7'`).OK()
	configure(w, strings.Replace(postgresKeys(db), "user: app", "user: reader, database: app", 1))
	s := w.Open()
	s.Sh(psql + `-c 'table later'`).Prints("7\n")
	for _, statement := range []string{"table pg_authid", "table pg_user_mapping", "delete from later"} {
		s.Sh(psql + `-c '` + statement + `'`).Fails().Says("permission denied")
	}
	w.Run("clawagent", "doctor").Says("the daemon can log in")
	w.Sh(db.Admin + `-c 'alter user reader noinherit' -c 'grant pg_read_all_data to reader'`).OK()
	w.Run("clawagent", "doctor").Says("can read the passwords")
}

// With --share-net the listener is on the test's own loopback.
func TestPgx(t *testing.T) {
	w, _ := newPostgres(t, ", when_tainted: deny")
	s := w.Open("--share-net", "--")
	address := s.Sh(`printf %s "$DATABASE_URL"`).Stdout
	ctx := t.Context()
	connect := func() *pgx.Conn {
		conn, err := pgx.Connect(ctx, address)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close(ctx) })
		return conn
	}
	conn, listener := connect(), connect()
	batch := new(pgx.Batch)
	for i := range 500 {
		batch.Queue("select $1::text", fmt.Sprint("parameter-", i)).QueryRow(func(row pgx.Row) error {
			var got string
			if err := row.Scan(&got); err != nil || got != fmt.Sprint("parameter-", i) {
				return fmt.Errorf("row %d is %q: %w", i, got, err)
			}
			return nil
		})
	}
	must(t, conn.SendBatch(ctx, batch).Close())
	logged(w, "allow", "select $1::text")
	w.Run("clawagent", "log", "--json").Omits("parameter-")

	_, err := listener.Exec(ctx, "listen news")
	must(t, err)
	_, err = conn.Exec(ctx, "notify news, 'hello'")
	must(t, err)
	if news, err := listener.WaitForNotification(ctx); err != nil || news.Payload != "hello" {
		t.Errorf("got %v, %v", news, err)
	}

	// Half a gigabyte passes, and the daemon does not grow by it.
	var size byteCount
	_, err = conn.PgConn().CopyTo(ctx, &size, "copy (select repeat('x', 1 << 26) from generate_series(1, 8)) to stdout")
	must(t, err)
	peak := w.Sh(fmt.Sprintf(`awk '/VmHWM/ {print $2}' /proc/%d/status`, w.Daemon().PID)).OK().Stdout
	if kilobytes, _ := strconv.Atoi(strings.TrimSpace(peak)); size < 1<<29 || kilobytes == 0 || kilobytes > 60_000 {
		t.Errorf("%d bytes came, and the daemon took %s kB", size, peak)
	}
	if _, err := listener.Exec(ctx, "select 1"+strings.Repeat(" ", 65<<20)); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("a statement over the limit gave %v", err)
	}

	// A statement that was prepared before the taint is refused too, and the connection goes on.
	s.Sh("claw-run --tainted -- true").OK()
	_, err = conn.Exec(ctx, "select $1::text", "again")
	if refusal, _ := errors.AsType[*pgconn.PgError](err); refusal == nil || !strings.Contains(refusal.Message, "when_tainted") {
		t.Errorf("got %v", err)
	}
	w.Run("clawagent", "untaint", s.ID).OK()
	_, err = conn.Exec(ctx, "select $1::text", "again")
	must(t, err)
}

type byteCount int

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

func TestInitAddsADatabase(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	db := w.Postgres()
	address := url.URL{Scheme: "postgres", User: url.UserPassword("app", rig.Secret), Host: "127.0.0.1:" + db.Port, Path: "app"}
	const setUp = "clawagent init --no-systemd --database app <~/url"
	w.Write("~/url", "postgres://app:"+rig.Secret+"@host/app\n")
	w.Sh(setUp).Fails().Says("%2F").Omits("S3cret")
	w.Write("~/url", "\ufeffDATABASE_URL=\""+address.String()+"\"\r\n")
	w.Sh(setUp + " && " + setUp + " && cat ~/.config/clawagent/config.yaml").OK().Says("needs no change").Omits("S3cret")
	w.Inside(psql + `-c 'select current_user'`).OK().Prints("app\n")
	w.Run("clawagent", "doctor").Says("the daemon can log in").Omits("superuser")

	w.Write("~/url", address.String()+"?options=-c%20default_transaction_read_only%3Don&schema=my%20shop")
	w.Sh("clawagent init --no-systemd --profile reader --database shop <~/url").OK()
	w.Inside(`echo $DATABASE_URL; psql "${DATABASE_URL%[?]*}" -c 'create table t ()'`, "--profile", "reader").
		Fails().Says("?schema=my%20shop&", "read-only transaction")

	w.Write("~/url", "postgres://app:another-password@other.test/app")
	w.Sh(setUp).Fails().Says("databases.app.address")
	w.Inside(psql + `-c 'select current_user'`).OK()
}
