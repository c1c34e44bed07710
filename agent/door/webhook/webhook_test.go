package webhook

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"clawagent/internal/redact"
)

func TestAStateIsSafeToPrint(t *testing.T) {
	const output = "a\u009b2J\u202eb"
	text := state{Status: completed, Result: &Result{Stderr: output}}.encode()
	if st, err := decode(text); err != nil || st.Stderr != output || strings.ContainsAny(string(text), "\u009b\u202e") {
		t.Errorf("%q, %v", text, err)
	}
}

func TestStoredRunsAreRead(t *testing.T) {
	s := store(t.TempDir())
	if err := os.CopyFS(string(s), os.DirFS("testdata/runs")); err != nil {
		t.Fatal(err)
	}
	// The last two are in openclaw-agent-shim's form.
	for digit, want := range map[string]status{"1": completed, "2": running, "3": completed, "4": failed} {
		id := strings.Repeat(digit, 32)
		st, err := s.load(id)
		if err != nil || st.Status != want {
			t.Errorf("run %s: got %q, %v; want %q", digit, st.Status, err, want)
		}
		if text, _ := os.ReadFile(s.path(id)); st.Version == stateVersion && string(st.encode()) != string(text) {
			t.Errorf("run %s is written back as %s", digit, st.encode())
		}
	}
	if left := s.abandoned(); len(left) != 1 || left[0].ID[0] != '2' {
		t.Errorf("abandoned: %+v", left)
	}
	if _, err := decode([]byte(`{"version":2,"status":"completed"}`)); err == nil {
		t.Error("a later version was read")
	}
}

func TestLargestUnfinishedStateIsRecovered(t *testing.T) {
	id := randomID()
	st := state{ID: id, Agent: strings.Repeat("a", 64), Status: running, Queued: true, Session: id, Conversation: id + "----", Accepted: now()}
	if n := len(st.encode()); n > maxUnfinished {
		t.Errorf("it takes %d bytes", n)
	}
}

func TestStoreErrorsHideTheID(t *testing.T) {
	id := randomID()
	if err := store(os.DevNull + "/none").save(state{ID: id}); err == nil || strings.Contains(err.Error(), id) {
		t.Errorf("got %v", err)
	}
}

// The values are the example in GitHub's "Validating webhook deliveries".
func TestGitHubsExampleSignature(t *testing.T) {
	h := http.Header{signatureHeader: {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}}
	if !signs(h, "It's a Secret to Everybody", []byte("Hello, World!")) {
		t.Error("refused")
	}
}

func TestSkippedRefusalsAreCounted(t *testing.T) {
	var a allowance
	start := time.Now()
	for i := range strangersPerHour + 7 {
		if _, ok := a.take(start.Add(time.Duration(i) * time.Minute)); ok != (i < strangersPerHour) {
			t.Fatalf("refusal %d: logged is %t", i, ok)
		}
	}
	if remark, ok := a.take(start.Add(time.Hour)); !ok || !strings.Contains(remark, " 7 ") {
		t.Errorf("an hour later: %q, %t", remark, ok)
	}
}

func TestACutLeavesNoHalfOfASecret(t *testing.T) {
	out := &capture{limit: 14}
	_, _ = out.Write([]byte("key: made-up-secret"))
	if r := newResult(redact.New("made-up-secret"), out, &capture{}); r.Stdout != "key: " || !r.Truncated {
		t.Errorf("got %+v", r)
	}
}

func FuzzAnyOutputCanBeReadBack(f *testing.F) {
	for _, seed := range []string{"", "null", `{"a": [1, "<b>"]}`, "1,2", "1],[2", "\"\xff\"", "text\x00", strings.Repeat("[", 10000) + strings.Repeat("]", 10000)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		out := &capture{text: text}
		st, err := decode(state{Status: completed, Result: newResult(redact.New(), out, out)}.encode())
		if err != nil || st.Result == nil || len(text) > 0 && st.Stdout == "" && !json.Valid(text) {
			t.Errorf("got %+v, %v", st, err)
		}
	})
}

var rosters = map[string]string{
	`{}`:                     "main",
	`{"agents":{"list":[]}}`: "main",
	`{"agents":{"list":[{"id":"a"},{"id":"Ops"}]}}`:                                "a ops",
	`{"agents":{"entries":{"b":{},"a":{"n":1e9}}}}`:                                "a b",
	`{"agents":{"entries":{"new":{}},"list":[{"id":"old"}]}}`:                      "new",
	`{"agents":{"entries":null,"list":[{"id":"old"}]}}`:                            "old",
	"\ufeff// it's mine\r\n{agents: {/* \" */ list: [{id: 'a', n: .5,},],},}\r\n":  "a",
	`{url: "http://x/*", q: 'a\'}"', r: "\\", agents: {entries: {'a-1': {}}}} // `: "a-1",
	``: "", `null`: "", `[]`: "", `{"agents":`: "", `{"a":"b}`: "", `not json`: "", `{a: / }`: "", `{"agents":{"list":7}}`: "",
}

func TestOpenClawAgents(t *testing.T) {
	for text, want := range rosters {
		if ids, err := openClawAgents([]byte(text)); strings.Join(ids, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", text, ids, err, want)
		}
	}
}

// Whatever the text, there is no panic; and JSON keeps its keys.
func FuzzOpenClawAgents(f *testing.F) {
	for text := range rosters {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = openClawAgents([]byte(text))
		quoted, _ := json.Marshal(text)
		if ids, err := openClawAgents([]byte(`{"x":` + string(quoted) + `,"agents":{"entries":{"a":{}}}}`)); !slices.Equal(ids, []string{"a"}) {
			t.Errorf("after the string %s: %q, %v", quoted, ids, err)
		}
	})
}
