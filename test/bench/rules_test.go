package bench_test

import (
	"io"
	"net/http"
	"testing"

	"clawagent/test/internal/rig"
)

// ruled returns a world whose hosts all have one server. It reads each request, and gives git.test to git.
func ruled(b *testing.B) *rig.World {
	w := world(b, "")
	git := w.GitBackend("~/repos")
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		if r.Host == "git.test" {
			git(rw, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		rw.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(rw, `{"data": {}}`)
	})
	w.Write("~/secrets/aws", "AKIAMADEUP:"+rig.Secret)
	w.Config(`credentials:
  token: {source: "file:~/secrets/token"}
  aws: {type: aws, source: "file:~/secrets/aws", hosts: [h1.s3.test]}
profiles:
  default:
    routes: [plain.test, h1.plain.test, graphql.test, mcp.test, git.test, h1.s3.test]
    env: {AWS_ACCESS_KEY_ID: aws}
` + u.Config("plain.test", "h1.plain.test", "graphql.test", "mcp.test", "git.test", "h1.s3.test") + `  routes:
    - &route {host: plain.test, inject: {header: Authorization, value: 'Bearer {{token}}'}}
    - {<<: *route, host: h1.plain.test}
    - {<<: *route, host: graphql.test, graphql: {allow: ['query *', 'mutation addComment']}}
    - {<<: *route, host: mcp.test, mcp: {allow: ['call search*']}}
    - {<<: *route, host: git.test, git: {allow: ['fetch **', 'push **']}}
    - {host: h1.s3.test, aws: {allow: ['s3 PUT']}}
`)
	return w
}

// BenchmarkJudging compares a small request on a route that reads it with the same on a route that does not.
func BenchmarkJudging(b *testing.B) {
	w := ruled(b)
	for name, body := range map[string]string{
		"graphql": `{"query": "query($n: Int!) { repository(owner: \"o\", name: \"r\") { issue(number: $n) { title } } }", "variables": {"n": 1}}`,
		"mcp":     `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "search", "arguments": {"q": "word"}}}`,
	} {
		b.Run(name, func(b *testing.B) {
			w.T = b
			report(b, w.Inside(`./load -rounds 21 -requests 300 -body '`+body+`' -url https://`+name+`.test/`+name+
				` -against https://plain.test/`+name+` $HTTPS_PROXY`))
		})
	}
	w.T = b
}

// BenchmarkS3Upload compares 1 GiB that is signed anew with the same through a plain route. S3 speaks HTTP/1.1.
func BenchmarkS3Upload(b *testing.B) {
	w := ruled(b)
	const put = `curl --http1.1 -fsS -o /dev/null -T big -H x-amz-content-sha256:UNSIGNED-PAYLOAD `
	report(b, w.Inside(`truncate -s 1G big; ./race 3 0 `+
		put+`--aws-sigv4 aws:amz:us-east-1:s3 -u $AWS_ACCESS_KEY_ID:x https://h1.s3.test/bucket/key , `+
		put+`https://h1.plain.test/bucket/key`))
	b.ReportMetric(daemonMB(w, "VmHWM"), "MB-peak")
}

// BenchmarkPush shows the daemon's memory while it judges a fast-forward of 1 GiB.
func BenchmarkPush(b *testing.B) {
	w := ruled(b)
	const commit = `git -c user.name=t -c user.email=t@example.com commit -qm work --allow-empty`
	w.Sh(`git init -q -b main . && git config core.compression 0 && git config core.bigFileThreshold 1m && ` + commit + ` &&
		git clone -q --bare . ~/repos/big.git && git -C ~/repos/big.git config receive.unpackLimit 1 &&
		head -c 1G /dev/urandom >big && git add big && ` + commit).OK()
	w.Inside(`git push -q https://git.test/big.git main`).OK()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(daemonMB(w, "VmHWM"), "MB-peak")
}
