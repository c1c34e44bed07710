package http

import (
	"io"
	"net/http"
	"path"
	"slices"

	"clawagent/agent/door/egress"
	"clawagent/agent/policy/authority"
	"clawagent/agent/policy/rule"
	"clawagent/internal/redact"
)

// offerSPDY lets kubectl before 1.30 switch protocols for a command or a port, once rules have read the request so.
func (x *exchange) offerSPDY(act authority.Send, h http.Header) {
	connects := func(op rule.Op) bool {
		return op.Verb == "create" && slices.Contains([]string{"exec", "attach", "portforward"}, path.Base(op.Object))
	}
	if x.r.Header.Get("Upgrade") == egress.SPDY && slices.ContainsFunc(act.Ops["kubernetes"], connects) {
		h.Set("Connection", "Upgrade")
		h.Set("Upgrade", egress.SPDY)
	}
}

// coverStream copies a server's bytes. Covering a secret changes no length, so the frames stay whole.
func coverStream(client io.Writer, server io.Reader, secrets *redact.Set) {
	cover := secrets.Cover(client)
	_ = egress.Copy(cover, server)
	_ = cover.Flush()
}
