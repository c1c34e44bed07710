//go:build heavy

package servers_test

import (
	"net/http/httputil"
	"net/url"
	"os/exec"
	"testing"

	"clawagent/test/internal/rig"
)

// client uses the official SDK, which gives a stdio server only a few of its variables.
const client = `
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
(async () => {
  const [server, ...args] = process.argv.slice(2);
  const client = new Client({ name: "test", version: "1" });
  await client.connect(server.startsWith("https:")
    ? new StreamableHTTPClientTransport(new URL(server))
    : new StdioClientTransport({ command: server, args }));
  console.log("tools:", (await client.listTools()).tools.map((tool) => tool.name).sort().join());
  for (const name of ["echo", "get-env", "get-sum"]) {
    const result = await client.callTool({ name, arguments: { message: "hello", a: 1, b: 2 } });
    console.log(name, Boolean(result.isError), result.content[0].text);
  }
  await client.close();
})();
`

func TestTheMCPSDKAgainstItsReferenceServer(t *testing.T) {
	w := newWorld(t)
	modules := rig.HeavyFile(t, "mcp/node_modules")
	server := modules + "/@modelcontextprotocol/server-everything/dist/index.js"
	node, err := exec.LookPath("node")
	if err != nil {
		t.Fatal(err)
	}
	port := rig.FreePort()
	w.Start("PORT="+port, node, server, "streamableHttp").Await("listening")
	u := w.Upstream(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + port}).ServeHTTP)
	const rules = `mcp: {allow: ['call echo', 'call get-env']}`
	w.Config(`credentials: {token: {source: "file:~/secrets/token"}}
tools:
  everything: {binary: ` + node + `, env: {API_KEY: token}, ` + rules + `}
` + u.Config("mcp.example") + `  routes:
    - {host: mcp.example, inject: {header: Authorization, value: 'Bearer {{token}}'}, ` + rules + `}
`)
	w.Write("client.js", client)
	s := w.Open()
	for where, key := range map[string]string{"everything " + server: `"API_KEY": "[REDACTED]"`, "https://mcp.example/mcp": ""} {
		s.Sh("NODE_PATH="+modules+" "+node+" client.js "+where).OK().Omits(rig.Secret).
			Says("tools: echo,get-env\n", "echo false Echo: hello", "get-sum true clawagent: ", "does not allow 'call get-sum'", key)
	}
}
