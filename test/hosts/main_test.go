// Package hosts_test runs the real agent hosts against a scripted model. Start it with `make test-hosts`.
package hosts_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"clawagent/test/internal/rig"
)

// cache is where run.sh has installed the hosts.
var cache = os.Getenv("CLAWAGENT_HOSTS")

func TestMain(m *testing.M) {
	if cache == "" {
		fmt.Println("skipped: `make test-hosts` runs these")
		return
	}
	rig.NeedLoopbackAlone("test-hosts")
	rig.Main(m)
}

// newWorld is a world with the hosts, and the Node that they need, on its PATH.
func newWorld(t *testing.T) *rig.World {
	t.Helper()
	node, err := exec.LookPath("node")
	if err != nil {
		t.Fatal(err)
	}
	w := rig.New(t)
	for i, variable := range w.Env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			w.Env[i] = "PATH=" + cache + "/npm/bin:" + filepath.Dir(node) + ":" + path
		}
	}
	return w
}

// slowly is World.Run with more patience: OpenClaw can take minutes to start on a busy machine.
func slowly(w *rig.World, args ...string) rig.Result {
	w.T.Helper()
	p := w.Start(args...)
	_ = p.In.Close()
	for deadline := time.Now().Add(8 * time.Minute); p.Process.Signal(syscall.Signal(0)) == nil && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
	return p.Wait()
}

// install adds the hooks to a host's settings, as a user does.
func install(w *rig.World, host string, flags ...string) {
	w.T.Helper()
	w.Run(append([]string{"clawagent", "init", "--no-systemd", "--agent", host}, flags...)...).OK()
}

// setUpOpenClaw gives OpenClaw one agent, main, which works in the project and talks to the model.
func setUpOpenClaw(w *rig.World, m *model) {
	w.Write("~/.openclaw/openclaw.json", fmt.Sprintf(`{
  gateway: {mode: "local", auth: {mode: "token", token: "made-up"}},
  models: {providers: {scripted: {
    baseUrl: %q, apiKey: %q, api: "openai-completions",
    models: [{id: "m", name: "m", contextWindow: 200000}],
  }}},
  agents: {defaults: {model: {primary: "scripted/m"}, skipBootstrap: true}, entries: {main: {workspace: %q}}},
}
`, m.URL+"/v1", m.key, w.Work))
}

func setUpClaude(w *rig.World, m *model) {
	w.Write("~/.claude/settings.json", fmt.Sprintf(`{
  "env": {"ANTHROPIC_BASE_URL": %q, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
}
`, m.URL))
}

func setUpCodex(w *rig.World, m *model) {
	w.Write("~/.codex/config.toml", fmt.Sprintf(`model = "scripted"
model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = %q
wire_api = "responses"
env_key = "ANTHROPIC_API_KEY"
`, m.URL+"/v1"))
}

// setUpGemini trusts the project, since Gemini CLI runs no hooks in any other folder.
func setUpGemini(w *rig.World, m *model) {
	w.Write("~/.gemini/settings.json", `{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}
}
`)
	w.Write("~/.gemini/trustedFolders.json", fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, w.Work))
	w.Env = append(w.Env, "GOOGLE_GEMINI_BASE_URL="+m.URL)
}

func setUpCopilot(w *rig.World, m *model) {
	w.Env = append(w.Env, "COPILOT_OFFLINE=true", "COPILOT_MODEL=scripted", "COPILOT_PROVIDER_BASE_URL="+m.URL+"/v1")
}
