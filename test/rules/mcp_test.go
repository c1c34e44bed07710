package rules_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// server notes each message in the file seen. It answers a list, and any other request with its key.
const server = `#!/bin/sh
while read -r line; do
	printf '%s\n' "$line" >>seen
	id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
	case $line in
	*tools/list*) result='{"tools":[{"name":"search"},{"name":"send"},{"name":"wipe"}],"nextCursor":"c"}' ;;
	*) result='{"key":"'$TOKEN'"}' ;;
	esac
	[ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id',"result":'$result'}'
done`

func call(id int, tool, more string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q%s}}`+"\n", id, tool, more)
}

func TestMCPServerAsATool(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("~/servers/tracker", server)
	config := credential + `proxy: {timeout: 1ms}
tools:
  tracker: {binary: ~/servers/tracker, env: {TOKEN: token}, mcp: {allow: ['call search'], ask: ['call send']}}
`
	w.Config(config)
	p := w.Start("claw-run", "--", "bash", "-c", `exec env -i PATH="$PATH" tracker 200<&-`)
	send := func(message, answer string) {
		t.Helper()
		_, _ = io.WriteString(p.In, message)
		p.Await(answer)
	}
	send(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`+"\n", `"nextCursor":"c","tools":[{"name":"search"},{"name":"send"}]`)
	send(call(2, "search", ""), `"id":2,"result":{"key":"`)
	send(call(3, "wipe", ""), `"id":3,"result":{"content":[{"type":"text","text":"clawagent: the tool tracker does not allow`)
	send(call(4, "wipe", `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`),
		`"id":4,"result":{"resultType":"complete"`)
	send(call(5, "search", `,"Name":"wipe"`), `"id":5,"error":{"code":-32600`)
	send(call(6, "search", `,"arguments":{"wipe":"`+strings.Repeat("x", 5<<20)+`"}`), `"id":6,"error"`)
	send(call(7, "search", ",\r"+`"arguments":{}`), `"id":7,"result":{"key"`)

	// While a call awaits a person, others pass. One that the client has given up is withdrawn.
	watcher := w.Terminal("clawagent", "approvals", "--watch")
	w.Eventually("the watcher is attached", func() bool { return watcher.Out.String() != "" })
	send(call(8, "send", `,"arguments":{"to":"eve"}`)+call(9, "send", `,"arguments":{"to":"bob"}`)+call(10, "search", ""),
		`"id":10,"result"`)
	w.Eventually("both ask", func() bool { return len(w.Waiting("call send")) == 2 })
	send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":8}}`+"\n", "")
	w.Eventually("one is withdrawn", func() bool { return len(w.Waiting("call send")) == 1 })
	w.Approve(`tracker to call send {"to":"bob"}`)
	p.Await(`"id":9,"result":{"key"`)

	// A rule that is added holds for a server that runs already.
	w.Config(strings.Replace(config, "mcp: {", "mcp: {deny: ['call search'], ", 1))
	w.Run("clawagent", "reload").OK()
	send(call(11, "search", ""), "denies 'call search'")
	_ = p.In.Close()
	p.Wait().OK().Omits(rig.Secret)
	if seen := w.Read("seen"); strings.Contains(seen, "wipe") || strings.Contains(seen, "eve") || strings.Contains(seen, "\r") {
		t.Errorf("the server got:\n%.2000s", seen)
	}
	w.LoggedOps("allow call search", "deny call wipe", "allow call send")
}

func TestMovingMCPServers(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	w := rig.New(t)
	u := w.Upstream(func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, "answered") })
	w.Config(u.Config("mcp.example"))
	script := w.Write("~/servers/lib/tracker.sh", `echo "${#API_KEY} $MODE $1"`)
	bare := w.Write("~/servers/bare", "#!/bin/sh\necho $API_KEY")
	w.Write(".mcp.json", "\uFEFF"+`{"mcpServers": { // ours`+"\r\n"+
		`"git": {"command": "sh", "args": ["`+script+`", "a.b"], "env": {"API_KEY": "${KEY}", "MODE": "fast"}},
		"web": {"type": "http", "url": "https://mcp.example/mcp", "headers": {"Authorization": "Bearer `+rig.Secret+`"}},
		"loose": {"command": "sh", "args": ["--api-key", "hunter2"]}}}`)
	w.Write("~/.codex/config.toml", "# mine\n[mcp_servers.bound]\ncommand = '"+bare+"'\n[mcp_servers.bound.env]\n"+
		"API_KEY = '"+rig.Secret+"'\n\n# theirs\n[mcp_servers.other]\ncommand = \"x\"\n")

	before := w.Read(".mcp.json")
	w.Sh(`clawagent mcp move nothing`).Fails().Says("bound, git, loose, other, web")
	w.Sh(`clawagent mcp move git`).Fails().Says("the variable KEY, which is not set")
	w.Sh(`clawagent mcp move loose`).Fails().Says("seems to hold a key").Omits("hunter2")
	if w.Read(".mcp.json") != before {
		t.Error("a move that failed changed the settings")
	}
	w.Sh(`KEY=$(cat ~/secrets/token) clawagent mcp move git && clawagent mcp move web &&
		clawagent mcp move bound --host mcp.example && clawagent mcp move git`).OK().Says("already").Omits(rig.Secret)
	w.Sh(`cat .mcp.json ~/.codex/config.toml ~/.config/clawagent/config.yaml`).Omits(rig.Secret, "${KEY}").
		Says(`"command": "mcp-git"`, "// ours\r\n", "# mine\n[mcp_servers.bound]\ncommand = 'mcp-bound'\n\n# theirs\n")

	s := w.Open()
	s.Sh(`mcp-git ` + script + ` a.b`).OK().Prints(fmt.Sprintln(len(rig.Secret), "fast a.b"))
	s.Sh(`mcp-git -c 'echo $API_KEY | rev'`).Exits(126)
	s.Sh(`mcp-bound`).OK().Says("claw-placeholder-")
	s.Sh(`curl -sS https://mcp.example/mcp --json '` + call(1, "search", "") + `'`).Prints("answered")
	if got := u.Requests()[0].Header.Get("Authorization"); got != "Bearer "+rig.Secret {
		t.Errorf("the server got %q", got)
	}
	s.Sh(`curl -sS https://mcp.example/admin`).Says("does not allow")
	w.LoggedOps("allow call search")
}
