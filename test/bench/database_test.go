package bench_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

var transactionRate = regexp.MustCompile(`tps = ([\d.]+)`)

// BenchmarkDatabase runs pgbench -S through the daemon and through PgBouncer, in turns.
func BenchmarkDatabase(b *testing.B) {
	rig.Need(b, "/usr/sbin/pgbouncer")
	w := rig.New(b)
	db := w.Postgres()
	w.Config(`
credentials: {password: {source: 'file:~/secrets/token'}}
databases: {app: {type: postgres, address: '127.0.0.1:` + db.Port + `', user: app, password: password}}
profiles: {default: {databases: [app]}}`)
	s := w.Open()
	pgbench := w.PostgresProgram("pgbench")
	s.Sh(pgbench + ` -i -q "$DATABASE_URL"`).OK()

	pool := w.NewDatabase("pgbouncer")
	w.Write(pool.Dir+"/users", fmt.Sprintf("%q %q\n", "app", rig.Secret))
	settings := w.Write(pool.Dir+"/ini", fmt.Sprintf(`[databases]
app = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s/users
server_tls_sslmode = disable
`, db.Port, pool.Port, pool.Dir))
	pooled := fmt.Sprintf(" 'host=127.0.0.1 port=%s user=app password=%s'", pool.Port, rig.Secret)
	w.Serve("/usr/sbin/pgbouncer -q "+settings, "psql -c 'select 1'"+pooled)

	rate := func(r rig.Result) float64 {
		tps, _ := strconv.ParseFloat(transactionRate.FindStringSubmatch(r.OK().Stdout)[1], 64)
		return tps
	}
	for _, clients := range []int{1, 8} {
		b.Run(fmt.Sprint(clients, "-clients"), func(b *testing.B) {
			run := fmt.Sprintf("%s -S -n -T 1 -c %d", pgbench, clients)
			var ours, theirs []float64
			for range 15 {
				ours = append(ours, rate(s.Sh(run+` "$DATABASE_URL"`)))
				theirs = append(theirs, rate(w.Sh(run+pooled)))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(ours), "tps")
			b.ReportMetric(median(theirs), "pgbouncer-tps")
			b.ReportMetric(median(ours)/median(theirs), "share")
		})
	}
	b.Run("100-idle", func(b *testing.B) {
		w.Sh("clawagent stop && clawagent serve --detach").OK()
		w.Eventually("the session is back", func() bool { return s.Sh(`psql "$DATABASE_URL" -c 'select 1'`).Status == 0 })
		memory := fmt.Sprintf(`awk '/VmRSS/ {print $2 / 1024}' /proc/%d/status`, w.Daemon().PID)
		before := w.Sh(memory).OK().Stdout
		s.Sh(`/usr/bin/python3 -uc '
import os, psycopg2, time
held = [psycopg2.connect(os.environ["DATABASE_URL"]) for _ in range(100)]
for conn in held: conn.cursor().execute("select 1")
print("ready")
time.sleep(60)' >ready &`)
		w.Eventually("all are connected", func() bool { return w.Read("ready") != "" })
		after, _ := strconv.ParseFloat(strings.TrimSpace(w.Sh(memory).OK().Stdout), 64)
		start, _ := strconv.ParseFloat(strings.TrimSpace(before), 64)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(after-start, "MB")
	})
}
