package http

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"clawagent/agent/door/egress"
	"clawagent/agent/door/http/signin"
	"clawagent/agent/policy"
	"clawagent/agent/policy/rule"
)

// A failure is a reply of our own. The codes are claw-wrap's, where it has one.
type failure struct {
	Status  int    `json:"status"`
	Code    string `json:"error"`
	Message string `json:"message"`
}

const deniedCode = "request denied by policy"

// deny logs a request that is turned down before it can be checked.
func (x *exchange) deny(status int, code string, cause error) *failure {
	record := x.record
	record.Status = status
	record.Rule = code
	if code == deniedCode {
		record.Rule = "session"
	}
	return &failure{status, code, x.policy.Refuse(x.port.session, record, cause).Error()}
}

// busy is the answer when the session takes no more work.
func (x *exchange) busy(cause error) *failure {
	if over := x.port.session.Err(); over != nil {
		return x.deny(http.StatusForbidden, deniedCode, over)
	}
	return x.deny(http.StatusServiceUnavailable, "server_busy", cause)
}

// notPermitted is the answer when Check fails.
func notPermitted(err error) *failure {
	status := policy.HTTPStatus(err)
	return &failure{status, refusalCodes[status], err.Error()}
}

var refusalCodes = map[int]string{
	http.StatusForbidden:          deniedCode,
	http.StatusServiceUnavailable: "server_busy",
	http.StatusBadGateway:         "credential_resolution_failed",
}

// failed is the answer when a permitted request comes to nothing.
func (x *exchange) failed(err error) *failure {
	f := &failure{
		http.StatusBadGateway,
		"upstream_failed",
		fmt.Sprintf("the request to %s failed: %v", x.record.Host, err),
	}
	if private, ok := errors.AsType[*egress.PrivateError](err); ok {
		x.record.Credentials = nil
		return x.takeBack("http_proxy.allow_private", private)
	}
	if minting, ok := errors.AsType[*signin.MintingError](err); ok {
		return x.takeBack(mintingCode, minting)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		f.Message += "; nothing was sent. If the server has a private CA, name it in http_proxy.upstream_ca, or its route's ca"
	} else if over := x.port.session.Err(); over != nil {
		f = &failure{http.StatusForbidden, deniedCode, over.Error()}
	} else if x.r.Context().Err() != nil {
		x.done(0, "") // the client hung up
	}
	// A parser's error may quote the server, and the server may quote the request.
	f.Message = x.policy.Printable(f.Message)
	x.done(f.Status, f.Message)
	return f
}

// takeBack refuses a request that had its permit, for a cause that showed only afterwards.
func (x *exchange) takeBack(name string, cause error) *failure {
	record := x.record
	record.Status = http.StatusForbidden
	record.Rule = name
	x.logged = true
	return &failure{record.Status, deniedCode, x.policy.Refuse(x.port.session, record, cause).Error()}
}

// render returns the failure as the client will show it: git prints only plain text.
func (f failure) render(r *http.Request) (http.Header, []byte) {
	f.Message = "clawagent: " + f.Message
	h := http.Header{"Content-Type": {"text/plain; charset=utf-8"}}
	body := []byte(f.Message)
	if strings.Contains(r.UserAgent(), "npm/") {
		f.Code += ": " + f.Message // npm prints no other field
	}
	if !strings.HasPrefix(r.UserAgent(), "git/") {
		h.Set("Content-Type", "application/json")
		body, _ = json.Marshal(f)
	}
	body = append(body, '\n')
	h.Set("Content-Length", strconv.Itoa(len(body)))
	if f.Status == http.StatusProxyAuthRequired {
		h.Set("Proxy-Authenticate", `Basic realm="clawagent"`)
	}
	return h, body
}

func (x *exchange) refuse(f *failure) {
	h, body := f.render(x.r)
	if x.r.Method != http.MethodConnect || x.r.TLS != nil || x.tunnel.Port == httpPort || f.Status == http.StatusProxyAuthRequired {
		x.dropBody()
		body = x.inProtocol(f, h, body)
		for name, values := range h {
			x.w.Header()[name] = values
		}
		if x.refused != nil {
			x.w.Header().Set("Connection", "close")
		}
		x.w.WriteHeader(f.Status)
		_, _ = x.w.Write(body)
		return
	}
	if x.hijack() != nil {
		return
	}
	defer x.Close()
	_ = x.SetDeadline(time.Now().Add(spareLife))
	// Of a failed CONNECT, most clients show the status line, and curl and git only
	// the number. So those two are let in, and told in reply to their request, as is a client that sent no CONNECT.
	agent := x.r.UserAgent()
	letIn := x.captured || strings.HasPrefix(agent, "curl/") || strings.HasPrefix(agent, "git/")
	switch {
	case x.to.Port == rule.HTTPSPort && letIn && x.refuseInside(f):
	case x.captured:
		x.Reset()
	default:
		writeFailure(x.conn, f, h, body)
	}
}

func (x *exchange) refuseInside(f *failure) bool {
	leaf, err := x.port.leaf(x.to.Host)
	if err != nil {
		return false
	}
	_ = x.establish()
	opened := tls.Server(x.conn, &tls.Config{Certificates: []tls.Certificate{*leaf}, SessionTicketsDisabled: true})
	defer opened.Close()
	if r, err := http.ReadRequest(bufio.NewReader(io.LimitReader(opened, maxHeaderBytes))); err == nil {
		h, body := f.render(r)
		writeFailure(opened, f, h, body)
		// Closing with an upload unread would reset the connection, and lose the reply.
		_ = opened.CloseWrite()
		_, _ = io.Copy(io.Discard, r.Body)
	}
	return true
}

// writeFailure puts the reason in the status line too, which net/http cannot.
func writeFailure(w io.Writer, f *failure, h http.Header, body []byte) {
	var reply strings.Builder
	phrase := strconv.QuoteToASCII(strings.ReplaceAll(f.Message, `"`, "'"))
	fmt.Fprintf(&reply, "HTTP/1.1 %d clawagent: %.500s\r\nConnection: close\r\n", f.Status, phrase[1:len(phrase)-1])
	_ = h.Write(&reply)
	_, _ = fmt.Fprintf(w, "%s\r\n%s", &reply, body)
}
