//go:build heavy

package databases_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// client is the start of a shell command that runs a MySQL client with what the URL says.
func client(program string) string {
	return `[[ $DATABASE_URL =~ ://(.*):(.*)@(.*):(.*)/(.*) ]]; part=("${BASH_REMATCH[@]}"); ` +
		`MYSQL_PWD=${part[2]} ` + program + ` --no-defaults -N -u ${part[1]} -h ${part[3]} -P ${part[4]} -D ${part[5]} `
}

func startMySQL(w *rig.World, prepare, server, admin string) *rig.Database {
	db := w.NewDatabase("mysql")
	// A server that starts deletes the temporary tables in its tmpdir, whoever made them.
	data := " --no-defaults --tmpdir=" + db.Dir + " --datadir=" + db.Dir + "/data --innodb-buffer-pool-size=16M --innodb-flush-method=nosync"
	w.Sh(strings.Replace(prepare, "#", data, 1)).OK()
	db.Admin = fmt.Sprintf("%s --no-defaults -N -u root -S %s/socket ", admin, db.Dir)
	w.Serve(fmt.Sprintf("%s --socket=%s/socket --bind-address=127.0.0.1 --port=%s --max-allowed-packet=64M "+
		"--ssl-cert=%[2]s/cert.pem --ssl-key=%[2]s/key.pem", strings.Replace(server, "#", data, 1), db.Dir, db.Port),
		db.Admin+"-e 'select 1'")
	w.Sh(db.Admin + `-e "create database app; create database other; create user app@'127.0.0.1' identified by '` +
		rig.Secret + `'; grant all on app.* to app@'127.0.0.1'; grant all on other.* to app@'127.0.0.1'"`).OK()
	return db
}

func mysqlKeys(db *rig.Database, tls string) string {
	return fmt.Sprintf("type: mysql, address: 'localhost:%s', user: app, password: password, database: app, %s", db.Port, tls)
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	rig.Need(t, "mariadb", "mariadb-install-db", "/usr/sbin/mariadbd")
	w := rig.New(t)
	db := startMySQL(w, "mariadb-install-db # --auth-root-authentication-method=normal --skip-test-db",
		"/usr/sbin/mariadbd # --skip-name-resolve", "mariadb")
	testMySQL(t, w, db, "mariadb")
}

// MySQL's users have caching_sha2_password. The first login sends the password, sealed or under TLS.
func TestMySQL(t *testing.T) {
	t.Parallel()
	bin := filepath.Dir(rig.HeavyFile(t, "databases/mysql/bin/mysqld"))
	w := rig.New(t)
	db := startMySQL(w, bin+"/mysqld # --initialize-insecure", bin+"/mysqld # --mysqlx=off --skip-name-resolve", bin+"/mysql")
	configure(w, mysqlKeys(db, "tls: off"))
	for range 2 {
		w.Inside(client("mariadb") + "-e 'select 1'").OK().Prints("1\n")
	}
	w.Sh(db.Admin + "-e 'flush privileges'").OK()
	testMySQL(t, w, db, bin+"/mysql")
}

func testMySQL(t *testing.T, w *rig.World, db *rig.Database, program string) {
	mysql := client(program)
	configure(w, mysqlKeys(db, "ca: "+db.CA))
	s := w.Open()
	s.Sh(mysql+`-e "select current_user(), database(); show status like 'Ssl_version'"`).OK().Says("app@127.0.0.1\tapp", "TLSv1")
	s.Sh(mysql + `-e "create table t (v longtext); prepare p from 'select ? + 1'; set @a = 1; execute p using @a"`).OK().Prints("2\n")
	s.Sh(`printf "insert into t values ('%20000000s'); select v from t" >big; ` + mysql + `--max-allowed-packet=64M <big | wc -c`).
		OK().Prints("20000001\n")
	s.Sh(mysql + `-e "select concat('` + rig.Secret[:9] + `', '` + rig.Secret[9:] + `')"`).OK().Says("[REDACTED]").Omits(rig.Secret)
	logged(w, "allow", "create table t")

	s.Sh(mysql+`-u root -e 'select 1'`).Fails().Says("ERROR 1045", "fixes the user")
	s.Sh(mysql + `-D other -e 'select 1'`).Fails().Says("fixes the database")
	s.Sh(mysql + `-pguess -e 'select 1'`).Fails().Says("not this session's password")
	s.Sh(mysql + `-e 'use other'`).Fails().Says("fixes the database")
	s.Sh(mysql + `-e 'use app; select 1'`).OK()
	s.Sh(mysql + `--local-infile -e "load data local infile 'big' into table t"`).Fails()
	for _, statement := range []string{"set password = 'chosen-1'", "/*!50000 alter user */ user() identified by 'chosen-2'"} {
		s.Sh(mysql+`--comments -e "`+statement+`"`).Fails().Says("ERROR 1227", "may not set a password")
	}
	w.Run("clawagent", "log", "--json").Omits("chosen-", rig.Secret)

	sleeping := func() string {
		return w.Sh(db.Admin + `-e "select count(*) from information_schema.processlist where info like 'select benchmark%'"`).OK().Stdout
	}
	asleep := func() { w.Eventually("the query runs", func() bool { return sleeping() == "1\n" }) }
	const long = "select benchmark(1e12, sleep(0.01));"
	terminal := w.Terminal("claw-run", "--", "bash", "-c", strings.Replace(mysql, program, "exec "+program, 1))
	terminal.Await("> ")
	terminal.Type(long+"\n", "1e12")
	asleep()
	terminal.Type("\x03", "^C")
	w.Eventually("Ctrl-C has stopped the query", func() bool { return sleeping() == "0\n" })

	s.Sh(mysql + `-e '` + long + `' >out 2>&1 &`)
	asleep()
	w.Run("clawagent", "revoke", s.ID).OK()
	w.Eventually("the query is killed", func() bool { return sleeping() == "0\n" })
	s.Sh(mysql + `-e 'select 1'`).Fails().Says("was revoked")

	configure(w, mysqlKeys(db, "tls: off, other_databases: ['oth*']"))
	s = w.Open()
	s.Sh(mysql + `-D other -e 'select database(); use app; use other; select database()'`).OK().Prints("other\nother\n")
	s.Sh(mysql + `-e 'use mysql'`).Fails().Says("other_databases")
	s.Sh(mysql + `--skip-reconnect -e '` + long + `' >out 2>&1 &`)
	asleep()
	killDaemon(w)
	w.Run("clawagent", "revoke", s.ID).OK()
	w.Run("clawagent", "log").Says("a connection of the last daemon").Omits("cannot cancel")
	w.Eventually("what the killed daemon left is killed", func() bool { return sleeping() == "0\n" })

	w.Write("recipe.sql", recipe(t, "MySQL"))
	w.Sh(db.Admin + "<recipe.sql").OK()
	configure(w, strings.Replace(mysqlKeys(db, "tls: off"), "user: app", "user: reader", 1))
	w.Run("clawagent", "doctor").Says("the daemon can log in")
	w.Sh(db.Admin + "-e 'grant select on *.* to reader'").OK()
	w.Run("clawagent", "doctor").Says("can read the passwords")

	configure(w, strings.Replace(mysqlKeys(db, "tls: off"), "password: password", "password: wrong", 1))
	w.Inside(mysql+`-e 'select 1'`).Fails().Says("Access denied", "clawagent doctor")
	configure(w, "type: mysql, user: root, address: "+db.Dir+"/socket")
	w.Run("clawagent", "doctor").Says("superuser")
}
