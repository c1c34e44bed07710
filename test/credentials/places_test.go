package credentials_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"clawagent/test/internal/rig"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
)

func TestASecretIsSwappedInItsOnePlace(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	e := newEcho(w)
	w.Config(`credentials:
  key: {source: "file:~/secrets/token", hosts: [api.example], in: ['query:key', 'form:token', 'json:auth.token']}
profiles: {default: {env: {KEY: key}}}
` + e.Config("api.example"))
	s := w.Open()
	placeholder := s.Sh(`printf %s $KEY`).Stdout
	const escaped = "made-up%2FS3cret%2Bvalue-7f3a9c41d2"

	s.Sh(`curl -sS "https://api.example/$KEY?q=$KEY&key=$KEY" -H "Authorization: Bearer $KEY"`).OK().Omits(escaped)
	e.got("/"+placeholder+"?q="+placeholder+"&key="+escaped, "[Bearer "+placeholder)
	s.Sh(`curl -sS https://api.example/ -d "text=$KEY&token=$KEY"`).OK().Omits(escaped)
	e.got("text=" + placeholder + "&token=" + escaped)
	s.Sh(`curl -sS https://api.example/ --json '{"text": "'$KEY'", "token": "'$KEY'", "auth": {"token": "'$KEY'"}}'`).OK().
		Omits(rig.Secret)
	e.got(`"text": "`+placeholder+`", "token": "`+placeholder, `{"token": "`+rig.Secret+`"}`)

	s.Sh(`curl -sS "https://api.example/?apikey=$KEY"`).OK()
	w.Run("clawagent", "why").Says("query:apikey", "credentials.key.in")
	w.Sh("cp ~/.local/bin/clawagent .").OK()
	s.Sh("./clawagent why").Says("query:apikey")
	s.Lacks(rig.Secret, escaped)
}

func TestTelegramPreset(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	e := newEcho(w)
	s := preset(w, e.Config("api.telegram.org"), "telegram", "telegram-token")
	placeholder := s.Sh(`printf %s $TELEGRAM_BOT_TOKEN`).Stdout
	if !regexp.MustCompile(`^\d+:[\w-]{35}$`).MatchString(placeholder) {
		t.Errorf("%q has not the shape of a bot's token", placeholder)
	}
	const bot = `curl -sS https://api.telegram.org/bot$TELEGRAM_BOT_TOKEN`
	s.Sh(bot + `/sendMessage -d text=$TELEGRAM_BOT_TOKEN`).OK().Omits(token)
	e.got("/bot"+token+"/sendMessage", "text="+placeholder)
	s.Sh(`curl -sS https://api.telegram.org/file/bot$TELEGRAM_BOT_TOKEN/photos/1.jpg`).OK().Omits(token)
	e.got("/file/bot" + token + "/photos")
	e.refuses(s, "denies", bot+"/setWebhook", bot+"/SETWEBHOOK", bot+"/set%57ebhook", bot+"/test/setWebhook",
		bot+"/ -d method=setWebhook", bot+"/test/ -d method=setWebhook")
	s.Lacks(token)
	w.Run("clawagent", "revoke", s.ID).OK()
	e.refuses(s, "was revoked", bot+"/getMe")
}

func TestSlackPreset(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	e := newEcho(w)
	s := preset(w, e.Config("slack.com"), "slack", "slack-bot-token", "slack-app-token")
	s.Sh(`echo $SLACK_BOT_TOKEN $SLACK_APP_TOKEN`).Says("xoxb-claw", " xapp-claw")
	s.Sh(`curl -sS https://slack.com/api/chat.postMessage --oauth2-bearer $SLACK_BOT_TOKEN \
		-d "token=$SLACK_BOT_TOKEN&text=$SLACK_BOT_TOKEN"`).OK().Omits("made-up-token")
	e.got("[Bearer "+token+"]", "made-up-token-5d1e9b7c42&text=xoxb-claw")
	e.refuses(s, "denies", `curl -sS https://slack.com/api/oauth.v2.exchange -d token=$SLACK_BOT_TOKEN`)
}

// identify sends one message through the proxy in two frames, and prints the answer.
const identify = `
import base64, http.client, json, os, urllib.parse
proxy = urllib.parse.urlparse(os.environ["HTTPS_PROXY"])
password = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
c = http.client.HTTPSConnection(proxy.hostname, proxy.port)
c.set_tunnel("h1.discord.gg", 443, {"Proxy-Authorization": "Basic " + password})
c.request("GET", "/", headers={"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==", "Sec-WebSocket-Extensions": "permessage-deflate"})
stream = c.sock.makefile("rb")
while stream.readline().strip():
    pass
token = os.environ["DISCORD_BOT_TOKEN"]
message = json.dumps({"op": 2, "d": {"token": token, "status": token}}).encode()
for first, part in (0x01, message[:50]), (0x80, message[50:]):
    c.sock.sendall(bytes([first, 0x80 | 126]) + len(part).to_bytes(2, "big") + bytes(4) + part)
stream.read(2)
print(stream.read(int.from_bytes(stream.read(2), "big")))
`

func TestDiscordPreset(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	heard := make(chan string, 1)
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			return
		}
		c, _, _, err := ws.UpgradeHTTP(r, rw)
		if err != nil {
			return
		}
		defer c.Close()
		message, _ := wsutil.ReadClientText(c)
		heard <- r.Header.Get("Sec-Websocket-Extensions") + string(message)
		_ = wsutil.WriteServerText(c, message)
	})
	s := preset(w, u.Config("discord.com", "h1.discord.gg"), "discord", "discord-token")
	s.Sh(`curl -fsS https://discord.com/api/v10/users/@me -H "Authorization: Bot $DISCORD_BOT_TOKEN"`).OK()
	if got := u.Requests()[0].Header.Get("Authorization"); got != "Bot "+token {
		t.Errorf("the server got %q", got)
	}
	s.Sh(`curl -sS https://discord.com/api/v10/channels/1/webhooks -d name=x`).Says("denies")
	w.Write("identify.py", identify)
	s.Sh(`python3 identify.py`).OK().Says(`"op": 2`).Omits(token)
	if got := <-heard; !strings.HasPrefix(got, `{"op": 2, "d": {"token": "`+token+`", "status": "clawagent.token.`) {
		t.Errorf("the gateway got %q", got)
	}
}
