package hosts_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"clawagent/test/internal/rig"
)

// finalAnswer is what the model says when its script is done.
const finalAnswer = "the script is done"

// A model asks for one shell command after another, in whichever of the four
// APIs it is called by. Its place in the script is read from the conversation.
type model struct {
	URL string
	key string // as OpenClaw's config spells it

	t      *testing.T
	script []string
	mu     sync.Mutex
	heard  strings.Builder
}

func newModel(t *testing.T, commands ...string) *model {
	m := &model{t: t, key: "made-up", script: commands}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

// modelKey is the API key of a model behind the proxy.
const modelKey = "made-up-model-key-51c2e07b"

// behindProxy gives the model an HTTPS name that only a session's proxy can
// find, and makes it insist on its key. It returns that part of the config.
func (m *model) behindProxy(w *rig.World) string {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization")+r.Header.Get("X-Api-Key")+r.Header.Get("X-Goog-Api-Key"), modelKey) {
			http.Error(w, "wrong key", http.StatusUnauthorized)
			return
		}
		m.ServeHTTP(w, r)
	}))
	m.t.Cleanup(server.Close)
	m.URL, m.key = "https://model.example.com", "${ANTHROPIC_API_KEY}"
	w.Write("~/secrets/model", modelKey)
	w.Write("~/model-ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return fmt.Sprintf("http_proxy: {enabled: true, upstream_ca: ~/model-ca.pem, connect_to: {'model.example.com:443': '%s'}}\n", server.Listener.Addr())
}

// Heard returns the bodies of all requests so far, which are JSON.
func (m *model) Heard() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.heard.String()
}

// WasTold checks that each text has reached the model.
func (m *model) WasTold(texts ...string) {
	m.t.Helper()
	heard := m.Heard()
	for _, text := range texts {
		if !strings.Contains(heard, text) {
			m.t.Errorf("the model was never told %q; from its first call on it last heard:\n%.5000s", text, heard[max(0, strings.LastIndex(heard, `"id":"`+callID(0)), strings.LastIndex(heard, `"call_id":"`+callID(0))):])
		}
	}
}

// callID holds only letters and digits, since hosts strip the rest.
func callID(step int) string { return fmt.Sprintf("scripted%03d", step) }

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != "" { // Codex then turns to plain HTTP at once
		w.WriteHeader(http.StatusUpgradeRequired)
		return
	}
	body, _ := io.ReadAll(r.Body)
	m.mu.Lock()
	m.heard.Write(body)
	m.mu.Unlock()
	step, command := 0, ""
	for strings.Contains(string(body), callID(step)) {
		step++
	}
	if step < len(m.script) {
		command = m.script[step]
	}
	var events []string
	switch r.URL.Path {
	case "/v1/messages":
		events = messages(callID(step), command)
	case "/v1/responses":
		events = responses(callID(step), command)
	case "/v1/chat/completions":
		shell := "exec"
		if strings.Contains(string(body), `"name":"bash"`) {
			shell = "bash"
		}
		events = completions(callID(step), shell, command)
	case "/v1beta/models/scripted:streamGenerateContent":
		events = candidates(callID(step), command)
	default:
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		var named struct{ Type string }
		if _ = json.Unmarshal([]byte(event), &named); named.Type != "" {
			fmt.Fprintf(w, "event: %s\n", named.Type)
		}
		fmt.Fprintf(w, "data: %s\n\n", event)
	}
}

// messages is Anthropic's API, for Claude Code.
func messages(id, command string) []string {
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"`+finalAnswer+`"}`, "end_turn"
	if command != "" {
		block, stop = `{"type":"tool_use","id":"`+id+`","name":"Bash","input":{}}`, "tool_use"
		delta = `{"type":"input_json_delta","partial_json":` + quote(`{"command":`+quote(command)+`}`) + `}`
	}
	return []string{
		`{"type":"message_start","message":{"id":"m` + id[len(id)-3:] + `","type":"message","role":"assistant","model":"m","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`,
	}
}

// escalated ends a command that Codex is to run outside its own sandbox, which keeps a repository read-only.
const escalated = " # escalated"

// responses is OpenAI's newer API, for Codex.
func responses(id, command string) []string {
	item := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"` + finalAnswer + `"}]}`
	if command != "" {
		arguments := `"cmd":` + quote(command)
		if strings.HasSuffix(command, escalated) {
			arguments += `,"sandbox_permissions":"require_escalated","justification":"it writes to the repository"`
		}
		item = `{"type":"function_call","call_id":"` + id + `","name":"exec_command","arguments":` + quote("{"+arguments+"}") + `}`
	}
	return []string{
		`{"type":"response.created","response":{"id":"r"}}`,
		`{"type":"response.output_item.done","item":` + item + `}`,
		`{"type":"response.completed","response":{"id":"r"}}`,
	}
}

// completions is OpenAI's older API, for OpenClaw and Copilot, which each have a name for the shell.
func completions(id, shell, command string) []string {
	delta, finish := `"content":"`+finalAnswer+`"`, "stop"
	if command != "" {
		arguments := quote(`{"command":` + quote(command) + `}`)
		if shell == "bash" {
			arguments = quote(`{"description":"a step","command":` + quote(command) + `}`)
		}
		delta, finish = `"tool_calls":[{"index":0,"id":"`+id+`","type":"function","function":{"name":"`+shell+`","arguments":`+arguments+`}}]`, "tool_calls"
	}
	return []string{
		`{"id":"c","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant",` + delta + `}}]}`,
		`{"id":"c","object":"chat.completion.chunk","choices":[{"index":0,"delta":{},"finish_reason":"` + finish + `"}]}`,
		`[DONE]`,
	}
}

// candidates is Google's API, for Gemini CLI. The id goes in the description, which comes back unchanged.
func candidates(id, command string) []string {
	part := `{"text":"` + finalAnswer + `"}`
	if command != "" {
		part = `{"functionCall":{"name":"run_shell_command","args":{"description":"` + id + `","command":` + quote(command) + `}}}`
	}
	return []string{`{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}]}`}
}
