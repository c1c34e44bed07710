package hosts_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"clawagent/agent/audit"
	"clawagent/agent/setup/hosts"
	"clawagent/proto"
	"clawagent/test/internal/rig"
)

func TestClaudeServesQueriesAndMeetsANewHostInOneSession(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	db := w.Postgres()
	w.Sh(db.Admin + `-c "create user dev password 'dev'"`).OK()
	port := rig.FreePort()
	w.Write("site/index.html", "the dev server's page")
	m := newModel(t,
		"nohup python3 -m http.server -d site -b ::1 "+port+" >/dev/null 2>&1 &",
		"psql -At postgres://dev:dev@127.0.0.1:"+db.Port+`/app -c "select 'answer=' || 6 * 7"`,
		"curl -sS https://docs.test/first",
		"curl -sS https://docs.test/second",
	)
	upstream := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		if r.Host == "docs.test" {
			fmt.Fprint(rw, "the text of ", r.URL.Path)
		} else {
			m.ServeHTTP(rw, r)
		}
	})
	m.URL = "https://api.anthropic.com"
	w.Write("~/secrets/model", modelKey)
	w.Config(upstream.Config("api.anthropic.com", "docs.test") + `
credentials:
  model: {source: "file:~/secrets/model", hosts: [api.anthropic.com]}
profiles:
  default: {env: {ANTHROPIC_API_KEY: model}}
`)
	setUpClaude(w, m)
	install(w, "claude", "--egress", "ask")
	w.Start("clawagent", "approvals", "--watch").Await("watching")
	agent := w.Start(strings.Fields("claw-run --port " + db.Port + " --publish " + port + " -- " + claude.command)...)
	_ = agent.In.Close()

	var waiting []proto.Approval
	w.Eventually("a request waits", func() bool {
		_ = json.Unmarshal([]byte(w.Run("clawagent", "approvals", "--json").OK().Stdout), &waiting)
		return len(waiting) > 0
	})
	if len(waiting) != 1 || waiting[0].Host != "docs.test" {
		t.Fatalf("got %+v", waiting)
	}
	w.Eventually("the dev server answers outside", func() bool {
		return w.Run("curl", "-s", "http://127.0.0.1:"+port).Stdout == "the dev server's page"
	})
	w.Run("clawagent", "approve", waiting[0].ID, "--session").OK()
	agent.Wait().OK().Says(finalAnswer)

	m.WasTold("answer=42", "the text of /first", "the text of /second")
	var sessions []string
	var prompts int
	for _, r := range w.Records() {
		if r.Session != "" && !slices.Contains(sessions, r.Session) {
			sessions = append(sessions, r.Session)
		}
		if r.Decision == "ask" {
			prompts++
		}
	}
	if len(sessions) != 1 || prompts != 1 {
		t.Errorf("%d sessions and %d prompts, want one of each", len(sessions), prompts)
	}
	logged(w, audit.Record{Kind: audit.Port, Decision: "allow"})
}

// This test and the next use their hosts' fixed ports, so they do not run in parallel.
func TestCodexSignsInThroughAPublishedPort(t *testing.T) {
	w := newWorld(t)
	claims := `{"email":"me@example.com","https://api.openai.com/auth":{"chatgpt_account_id":"made-up"}}`
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
	issuer := w.Upstream(func(rw http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(rw, `{"id_token":%q,"access_token":%[1]q,"refresh_token":"made-up"}`, token)
	})
	w.Config(issuer.Config("auth.openai.com"))
	install(w, "codex", "--egress", "ask")
	login := w.Start("claw-run", "--publish", "1455", "--", "codex", "login")
	address := regexp.MustCompile(`(https://auth\.openai\.com/\S+)\n`)
	login.Await("https://auth.openai.com/")
	w.Eventually("the address is whole", func() bool { return address.MatchString(login.Err.String()) })
	page, err := url.Parse(address.FindStringSubmatch(login.Err.String())[1])
	if err != nil {
		t.Fatal(err)
	}
	// This is where the issuer sends the browser once the user has signed in.
	back := page.Query().Get("redirect_uri") + "?code=made-up&state=" + page.Query().Get("state")
	w.Run("curl", "-fsSL", back).OK()
	login.Wait().OK()
	slowly(w, "claw-run", "--", "codex", "login", "status").OK().Says("Logged in using ChatGPT")
}

func TestAWebhookRunReachesOpenClawsPublishedGateway(t *testing.T) {
	w, m := newWorld(t), newModel(t, brokered)
	listen := "127.0.0.1:" + rig.FreePort()
	w.Write("~/secrets/hook", "made-up-hook-token")
	w.Write("~/caller/openclaw.json", `{gateway: {mode: "local", auth: {mode: "token", token: "made-up"}}}`)
	w.Config(m.behindProxy(w) + `
credentials:
  hook: {source: "file:~/secrets/hook"}
  model: {source: "file:~/secrets/model", hosts: [model.example.com]}
tools:
  printenv: {binary: /usr/bin/printenv, env: {PROOF: brokered-call}}
profiles:
  default: {tools: [printenv], env: {ANTHROPIC_API_KEY: model}}
  caller:
    ports: [18789]
    read: [~/caller/openclaw.json]
    vars: {OPENCLAW_CONFIG_PATH: ` + w.Path("~/caller/openclaw.json") + `}
webhook:
  listen: ` + listen + `
  token: hook
  timeout: 8m
  agents:
    main:
      profile: caller
      command: [openclaw, agent, --agent, main, --message-file, '{{message_file}}', --json]
`)
	setUpOpenClaw(w, m)
	install(w, "openclaw")
	h, _ := hosts.Find("openclaw")
	gateway := w.Start(slices.Concat([]string{"claw-run"}, h.Flags, []string{"--"}, h.Command)...)
	for deadline := time.Now().Add(8 * time.Minute); !strings.Contains(gateway.Out.String(), "] ready"); {
		time.Sleep(time.Second)
		if time.Now().After(deadline) || len(w.Sessions()) == 0 {
			t.Fatalf("the gateway did not start:\n%s%s", &gateway.Out, &gateway.Err)
		}
	}
	w.Run("curl", "-fsS", "http://127.0.0.1:18789/").OK().Says("OpenClaw")

	var run struct{ RunID, Status, Session string }
	ask := func(path string, args ...string) string {
		text := w.Run(append([]string{"curl", "-fsS", "http://" + listen + path}, args...)...).OK().Stdout
		if err := json.Unmarshal([]byte(text), &run); err != nil {
			t.Fatal(text)
		}
		return text
	}
	ask("/main", "-H", "Authorization: Bearer made-up-hook-token", "-d", "sent-by-webhook")
	result := ask("/runs/" + run.RunID)
	for run.Status == "running" { // the run's timeout bounds this
		time.Sleep(time.Second)
		result = ask("/runs/" + run.RunID)
	}
	if run.Status != "completed" || !strings.Contains(result, finalAnswer) {
		t.Fatalf("got %.4000s", result)
	}
	// The run's own profile has neither the model nor the tool.
	m.WasTold("sent-by-webhook", "brokered-call")
	usedPort := func(r audit.Record) bool { return r.Session == run.Session && r.Kind == audit.Port }
	if !slices.ContainsFunc(w.Records(), usedPort) {
		t.Error("the run's connection is not on record")
	}
}
