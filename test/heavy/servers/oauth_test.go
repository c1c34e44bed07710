//go:build heavy

package servers_test

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// provider is oidc-provider with a person who agrees to everything. It prints each token that it makes.
// At /mcp it is also an API, which says where to sign in as a remote MCP server does.
const provider = `
const { default: Provider } = await import(process.env.MODULE);
const provider = new Provider("https://id.example", {
  clients: [
    { client_id: "robot", client_secret: process.env.SECRET, grant_types: ["client_credentials"], response_types: [] },
    { client_id: "cli", token_endpoint_auth_method: "none", response_types: [],
      grant_types: ["refresh_token", "urn:ietf:params:oauth:grant-type:device_code"] },
  ],
  features: {
    devInteractions: { enabled: false }, clientCredentials: { enabled: true }, deviceFlow: { enabled: true },
    registration: { enabled: true },
    resourceIndicators: { enabled: true, getResourceServerInfo: () => ({ scope: "api" }) },
  },
  scopes: ["openid", "offline_access", "api"],
  rotateRefreshToken: true,
  ttl: { AccessToken: 2 },
});
provider.proxy = true;
for (const kind of ["access_token", "refresh_token", "client_credentials"]) {
  provider.on(kind + ".saved", (token) => console.log("minted", token.jti));
}
provider.use(async (ctx, next) => {
  if (ctx.path.startsWith("/interaction/")) {
    const { params } = await provider.interactionDetails(ctx.req, ctx.res);
    const grant = new provider.Grant({ accountId: "person", clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    if (params.resource) grant.addResourceScope(params.resource, "api");
    const result = { login: { accountId: "person" }, consent: { grantId: await grant.save() } };
    ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, result));
  } else if (ctx.path.startsWith("/.well-known/oauth-protected-resource")) {
    ctx.body = { resource: "https://api.example/mcp", authorization_servers: ["https://id.example"], scopes_supported: ["api"] };
  } else if (ctx.path === "/mcp") {
    const value = ctx.get("authorization").slice(7);
    const token = (await provider.AccessToken.find(value)) ?? (await provider.ClientCredentials.find(value));
    ctx.status = token ? 200 : 401;
    ctx.body = token ? "hello " + (token.accountId ?? token.clientId) + " " + value : "";
  } else {
    await next();
  }
});
provider.listen(process.env.PORT, "127.0.0.1", () => console.log("listening"));
`

const oauthConfig = `credentials:
  robot:
    type: oauth2
    source: file:~/secrets/token
    hosts: [api.example]
    oauth2: {grant: client_credentials, token_url: 'https://id.example/token', client_id: robot}
  remote: {type: oauth2, source: 'store:remote', hosts: [api.example], oauth2: {grant: refresh_token}}
  device:
    type: oauth2
    source: store:device
    hosts: [api.example]
    oauth2: {grant: refresh_token, issuer: 'https://id.example', client_id: cli, scopes: [openid]}
profiles: {default: {env: {ROBOT: robot, REMOTE: remote, DEVICE: device}}}
`

func TestOAuthAgainstOIDCProvider(t *testing.T) {
	w := newWorld(t)
	node, err := exec.LookPath("node")
	if err != nil {
		t.Fatal(err)
	}
	port := rig.FreePort()
	server := w.Start("PORT="+port, "SECRET="+rig.Secret,
		"MODULE="+rig.HeavyFile(t, "oidc/node_modules/oidc-provider/lib/index.js"), node, w.Write("~/provider.mjs", provider))
	server.Await("listening")
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + port})
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		r.Header.Set("X-Forwarded-Proto", "https")
		forward.ServeHTTP(rw, r)
	})
	w.Config(oauthConfig + u.Config("id.example", "api.example"))

	browser := fmt.Sprintf(`curl -fsSL -b ~/cookies -c ~/cookies --cacert %s --connect-to id.example:443:%s `, u.CA, u.Addr)
	address := regexp.MustCompile(`https://id.example/\S+`)
	login := w.Start("clawagent", "login", "remote")
	login.Await("code_challenge_method=S256")
	w.Sh(browser + "'" + address.FindString(login.Out.String()) + "'").OK()
	login.Wait().OK().Says("signed in")

	login = w.Start("clawagent", "login", "device", "--device")
	login.Await("The code is")
	_, code, _ := strings.Cut(strings.TrimSpace(login.Out.String()), "The code is ")
	form := w.Sh(browser + "https://id.example/device").OK().Stdout
	xsrf := regexp.MustCompile(`name="xsrf" value="(\w+)"`).FindStringSubmatch(form)[1]
	w.Sh(browser + "https://id.example/device -d confirm=yes -d xsrf=" + xsrf + " -d user_code=" + code).OK()
	login.Wait().OK()

	s := w.Open()
	const calls = `for token in $ROBOT $REMOTE $DEVICE; do curl -sS --oauth2-bearer $token https://api.example/mcp |
		tee -a replies | cut -d' ' -f1,2; done`
	s.Sh(calls).Prints("hello robot\nhello person\nhello person\n")
	// The provider ends a login whose refresh token is used twice.
	w.Sh(`clawagent stop && clawagent serve --detach`).OK()
	s.Sh(calls).Prints("hello robot\nhello person\nhello person\n")

	secrets := []string{rig.Secret}
	for _, minted := range regexp.MustCompile(`minted (\S+)`).FindAllStringSubmatch(server.Out.String(), -1) {
		secrets = append(secrets, minted[1])
	}
	s.Lacks(secrets...)
	s.Sh(`cat replies`).Omits(secrets...)
	w.Run("clawagent", "revoke", s.ID).OK()
	s.Sh(calls).Omits("hello")
}
