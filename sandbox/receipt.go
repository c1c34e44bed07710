package sandbox

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"

	"clawagent/proto"

	"golang.org/x/term"
)

// expectAfterNotices shows what the daemon says until it answers.
func (t *daemonLink) expectAfterNotices(reply proto.Message) ([]*os.File, error) {
	for {
		frame, err := t.client.Receive()
		if err != nil {
			return nil, err
		}
		var notice proto.Notice
		if !frame.Is(notice) {
			return frame.Files, frame.Decode(reply)
		}
		if frame.Decode(&notice) == nil {
			warn("%s", notice.Message)
		}
	}
}

// finish has the session's receipt completed, once nothing of its sandbox is left, and tells the user the result.
func (t *daemonLink) finish(grant proto.Grant) {
	if !grant.Receipt || !t.holding {
		return
	}
	request := proto.Finish{Session: grant.Session.ID, Status: t.status}
	var done proto.Finished
	client, err := proto.DialControl()
	if err == nil {
		defer client.Close()
		_, err = client.Call(request, &done)
	}
	if err != nil {
		done = t.finishAlone(request)
	}
	if done.Summary != "" && term.IsTerminal(2) {
		warn("%s", done.Summary)
	}
	if done.Warning != "" {
		warn("%s", done.Warning)
	}
}

// finishAlone does without the daemon, which the user may have stopped.
func (t *daemonLink) finishAlone(request proto.Finish) (done proto.Finished) {
	text, _ := json.Marshal(request)
	cmd := exec.Command(t.programs+"/clawagent", "finish", string(text))
	var complaint strings.Builder
	cmd.Stderr = &complaint
	answer, err := cmd.Output()
	if err != nil || json.Unmarshal(answer, &done) != nil {
		done.Warning = "the workspace was not checked for what would run outside: " + strings.TrimSpace(complaint.String())
	}
	return done
}
