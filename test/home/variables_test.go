package home_test

import (
	"testing"

	"clawagent/test/internal/rig"
)

const stored = "credentials: {token: {source: 'store:token'}}\n"

func TestOnlyListedVariablesEnter(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		w.Config(stored + profile + "    pass_env: [MY_APP_*, REMOTE, PLAIN]\n    vars: {DB_PW2: literal}\n")
		w.Sh("echo " + marker + " | clawagent secret set token").OK()
		const variables = `export MY_GH=` + marker + ` SSHPASS=hunter2 DB_PW=hunter2 OTHER=hunter2 LC_TIME=C CI=1 NODE_ENV=test \
			EDITOR="vi ` + marker + `" MY_APP_MODE=fast MY_APP_GH=` + marker + ` MY_APP_TOKEN=hunter2 \
			REMOTE=https://me:hunter2@host.example PLAIN=https://git@host.example \
			GIT_CONFIG_COUNT=3 GIT_CONFIG_KEY_0=http.extraHeader GIT_CONFIG_VALUE_0="Authorization: hunter2" \
			GIT_CONFIG_KEY_1=core.pager GIT_CONFIG_VALUE_1=most GIT_CONFIG_KEY_2=my.note GIT_CONFIG_VALUE_2=` + marker
		inside(w, variables, run, `env; cat /proc/[0-9]*/environ 2>/dev/null || true; git config core.pager`).OK().
			Says("LC_TIME=C", "CI=1", "NODE_ENV=test", "MY_APP_MODE=fast", "PLAIN=", "DB_PW2=literal", "most\n").
			Omits(marker, "hunter2", "not passing")

		const rest = "DB_PW, EDITOR, GIT_CONFIG_VALUE_0, GIT_CONFIG_VALUE_2, MY_APP_GH, MY_APP_TOKEN, MY_GH, OTHER, REMOTE, SSHPASS"
		w.Run("clawagent", "why").OK().Says(rest, "pass_env")
		w.Sh("cp ~/.local/bin/clawagent .").OK()
		inside(w, variables, run, "./clawagent why").OK().Says(rest)
		w.Run("clawagent", "log", "--json").OK().Omits(marker, "hunter2")
	})
}

func TestALaunchNamesTheVariablesThatMCPSettingsUse(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		w.Config(`credentials: {token: {source: "file:~/secrets/token", hosts: [api.example]}}` + "\n" +
			"http_proxy: {enabled: true}\n" + profile + "    env: {REPLACED: token}\n")
		w.Write(".mcp.json", `{"mcpServers": {"a": {"env": {"A": "${LINEAR}", "B": "${REPLACED}", "UNUSED": "${LANG:-C}"}}}}`)
		w.Write(".codex/config.toml", "[mcp_servers.b]\nenv_vars = [\n'SENTRY',\n]\nbearer_token_env_var = \"DOCS\"\nargs = ['UNUSED']\n")
		inside(w, "export LINEAR=1 SENTRY=1 DOCS=1 REPLACED=1 UNUSED=1", run, "true").OK().
			Says("not passing DOCS, LINEAR, SENTRY, which your MCP settings use")
	})
}

func TestPassEnvTakesNoValue(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Config(profile + "    pass_env: ['KEY=" + marker + "']\n")
	w.Run("clawagent", "check").Fails().Says("config.yaml:5", "under vars").Omits(marker)
}
