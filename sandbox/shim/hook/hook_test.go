package hook

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"clawagent/internal/sys"
	"clawagent/proto"

	"golang.org/x/sys/unix"
)

var payloads = []struct{ host, text, want string }{
	{"claude", "\uFEFF" + `{"hook_event_name":"PreToolUse","cwd":"/p","tool_name":"Read","tool_input":{"file_path":"a"}}` + "\r\n", `Read {"file_path":"a"}  /p`},
	{"claude", `{"hook_event_name":"PostToolUseFailure","tool_name":"Bash","tool_input":{},"error":"no"}`, `after Bash {} {"error":"no"}`},
	{"codex", `{"hook_event_name":"PostToolUse","tool_name":"Bash","tool_response":"out"}`, `after Bash  {"tool_response":"out"}`},
	{"openclaw", `{"event":{"toolName":"exec","params":{"command":"ls"}},"ctx":{}}`, `exec {"command":"ls"}`},
	{"openclaw", `{"toolName":"exec","params":{},"result":{"content":[]}}`, `after exec {} {"result":{"content":[]}}`},
	{"cursor", `{"hook_event_name":"beforeShellExecution","command":"ls"}`, `Shell {"command":"ls"}`},
	{"cursor", `{"command":"ls","cwd":"/p"}`, `Shell {"command":"ls"}  /p`},
	{"cursor", `{"hook_event_name":"afterShellExecution","command":"ls","output":"a"}`, `after Shell {"command":"ls"} {"output":"a"}`},
	{"cursor", `{"hook_event_name":"beforeReadFile","file_path":"a","content":"text"}`, `Read {"file_path":"a"}`},
	{"cursor", `{"hook_event_name":"beforeMCPExecution","tool_name":"read","tool_input":"{\"q\":1}"}`, `mcp__cursor__read {"q":1}`},
	{"cursor", `{"hook_event_name":"preToolUse","tool_name":"MCP:read","tool_input":{}}`, `mcp__cursor__read {}`},
	{"copilot", `{"toolName":"bash","toolArgs":"{\"command\":\"ls\"}","toolResult":{}}`, `after bash {"command":"ls"} {"toolResult":{}}`},
	{"copilot", `{"toolName":"apply_patch","toolArgs":"*** Begin Patch"}`, `apply_patch "*** Begin Patch"`},
	{"gemini", `{"hook_event_name":"BeforeTool","tool_name":"glob","tool_input":{},"mcp_context":{}}`, `mcp__gemini__glob {}`},
	{"gemini", `{"hook_event_name":"PreCompress"}`, `{[compaction] false}`},
	{"claude", `{"hook_event_name":"SessionStart","source":"clear"}`, `{[before_reset new_conversation] true}`},
	{"openclaw", `{"hook_event_name":"before_reset"}`, `{[before_reset] false}`},
	{"gemini", `{"hook_event_name":"PreCompress","trigger":"auto"}`, `{[] false}`},
	{"claude", `{"hook_event_name":"SessionStart","source":"resume"}`, `{[startup] true}`},
	{"openclaw", `{"hook_event_name":"gateway_start"}`, `{[startup] false}`},
}

func TestParse(t *testing.T) {
	for _, p := range payloads {
		e, err := parse(p.host, "", []byte(p.text))
		got := strings.TrimSpace(fmt.Sprintf("%s %s %s %s", e.hook.Tool, e.hook.Input, e.hook.Output, e.hook.Dir))
		if e.hook.After {
			got = "after " + got
		} else if e.phase == lifecycle {
			got = fmt.Sprint(e.lifecycle)
		}
		if err != nil || got != p.want {
			t.Errorf("%s: got %q, %v; want %q", p.text, got, err, p.want)
		}
	}
}

// With no session, no input may get an answer that lets a call run.
func FuzzAnswer(f *testing.F) {
	for _, p := range payloads {
		f.Add(p.text)
	}
	f.Setenv(proto.EnvSocket, "")
	f.Fuzz(func(t *testing.T, text string) {
		for _, host := range []string{"claude", "openclaw", "cursor", "copilot", "gemini"} {
			var out strings.Builder
			err := Answer(Options{Host: host}, strings.NewReader(text), &out)
			e, _ := parse(host, "", []byte(text))
			if err != nil || out.Len() > 0 && !json.Valid([]byte(out.String())) || e.phase == before && !strings.Contains(out.String(), `:"deny"`) {
				t.Errorf("%s: answered %q, %v", host, &out, err)
			}
		}
	})
}

// answerWith runs the hook against a daemon that takes the request and then does as told.
func answerWith(t *testing.T, o Options, reply func(*proto.Conn)) string {
	t.Helper()
	socket := t.TempDir() + "/s"
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	token, err := proto.NewToken("0123456789ab", [32]byte{}).File()
	if err != nil {
		t.Fatal(err)
	}
	defer token.Close()
	t.Setenv(proto.EnvSocket, socket)
	t.Setenv(proto.EnvTokenFD, fmt.Sprint(sys.Descriptor(token)))
	go func() {
		if socket, err := listener.Accept(); err == nil {
			defer socket.Close()
			conn := proto.NewConn(socket.(*net.UnixConn))
			_ = conn.Send(proto.Hello{Version: proto.Version})
			_, _ = conn.Receive()
			reply(conn)
		}
	}()
	var out strings.Builder
	if err := Answer(o, strings.NewReader(payloads[0].text), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestInputThatNeverEndsIsDeniedInTime(t *testing.T) {
	silent, writer := io.Pipe()
	defer writer.Close()
	// This socket has something to read, and yet a read of it waits.
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fds[1])
	_ = unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_RCVLOWAT, 100)
	_, _ = unix.Write(fds[1], []byte("{"))
	for _, in := range []io.Reader{silent, os.NewFile(uintptr(fds[0]), "socket")} {
		var out strings.Builder
		err := Answer(Options{Host: "claude", Timeout: 100 * time.Millisecond}, in, &out)
		if err != nil || !strings.Contains(out.String(), `"deny"`) || !strings.Contains(out.String(), "in time") {
			t.Errorf("got %q, %v", out.String(), err)
		}
	}
}

func TestAnEventIsReadWholeHoweverItArrives(t *testing.T) {
	for _, size := range []int{0, 12 << 10} {
		text := `{"tool_name":"Bash"}` + strings.Repeat(" ", size) + "\n"
		for _, early := range []int{0, 5, len(text)} {
			in, writer, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			_, _ = writer.WriteString(text[:early])
			finish := func() {
				_, _ = writer.WriteString(text[early:])
				_ = writer.Close()
			}
			if early == len(text) {
				finish()
			} else {
				time.AfterFunc(5*time.Millisecond, finish)
			}
			c := &call{until: time.Now().Add(time.Minute)}
			if e, err := c.read(in); err != nil || e.hook.Tool != "Bash" {
				t.Errorf("%d of %d bytes came early: %v", early, len(text), err)
			}
			_ = in.Close()
		}
	}
}

func TestOnlyAClearAllowPasses(t *testing.T) {
	send := func(messages ...proto.Message) func(*proto.Conn) {
		return func(conn *proto.Conn) {
			for _, m := range messages {
				_ = conn.Send(m)
			}
		}
	}
	o := Options{Host: "claude"}
	if got := answerWith(t, o, send(proto.Notice{}, proto.Verdict{Effect: allow})); got != "" {
		t.Errorf("an allow became %q", got)
	}
	for name, reply := range map[string]func(*proto.Conn){
		"a crash":         send(),
		"no effect":       send(proto.Verdict{}),
		"an unwanted ask": send(proto.Verdict{Effect: ask}),
		"another message": send(proto.Done{}),
		"another's allow": func(conn *proto.Conn) { _, _ = io.WriteString(conn, "\x00\x00\x00\x17done\n"+`{"effect":"allow"}`) },
		"a long reply":    send(proto.Verdict{Effect: allow, Context: strings.Repeat("a", maxReply+1)}),
		"garbage":         func(conn *proto.Conn) { _, _ = io.WriteString(conn, "HTTP/1.1 200 OK") },
	} {
		if got := answerWith(t, o, reply); !strings.Contains(got, `"permissionDecision":"deny"`) {
			t.Errorf("%s became %.100q", name, got)
		}
	}
	o.Timeout = 200 * time.Millisecond
	if got := answerWith(t, o, func(conn *proto.Conn) { send(proto.Notice{})(conn); _, _ = conn.Receive() }); !strings.Contains(got, "in time") {
		t.Errorf("a prompt that nobody answers became %q", got)
	}
}
