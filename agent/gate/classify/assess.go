// Package classify is the gate's engine. It works out what an agent's tool call would do, and scans results.
// It knows no session, no rule and no secret.
package classify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"clawagent/agent/gate"
	"clawagent/agent/gate/call"
	"clawagent/agent/gate/paths"
	"clawagent/agent/gate/scan"
	"clawagent/agent/gate/shell"
	"clawagent/proto"
)

// An Engine classifies the tool calls of one session, as far as it remembers it.
type Engine struct {
	Map    *paths.Map
	Memory gate.Memory
	Listed []string // the paths that the config's rules name
}

// An inquiry is an assessment in the making.
type inquiry struct {
	Engine
	*shell.Reader
	tool             string
	recent, suspects func(note string) bool // look in the memory
	dependencies     map[string]bool        // the words of the project's manifests, once they are needed
}

func (q *inquiry) add(c gate.Class, subject, format string, args ...any) {
	q.Findings = append(q.Findings, gate.Finding{Class: c, Subject: subject, Detail: fmt.Sprintf(format, args...)})
}

// Assess works out what a call would do.
func (e Engine) Assess(h proto.Hook) *gate.Assessment {
	a, _ := e.inquire(h)
	return a
}

// inquire returns no inquiry for a call that is harmless or cannot be read.
func (e Engine) inquire(h proto.Hook) (*gate.Assessment, *inquiry) {
	a := &gate.Assessment{Tool: h.Tool, Summary: h.Tool, Home: e.Map.Home, Real: map[string]string{}}
	c, err := call.Parse(h.Tool, h.Input)
	a.IsShell = c.Kind == call.Shell
	if err != nil {
		a.Findings = []gate.Finding{{Class: gate.Unreadable, Subject: h.Tool, Detail: "call cannot be checked, because " + err.Error()}}
	}
	if err != nil || c.Kind == call.Harmless {
		return a, nil
	}
	q := &inquiry{Engine: e, tool: h.Tool, recent: lookUp(e.Memory.Recent), suspects: lookUp(e.Memory.Suspect)}
	q.Reader = &shell.Reader{Map: e.Map, Recall: q.recent}
	base := e.Map.Abs(cmp.Or(e.Map.Workspace, e.Map.Home), cmp.Or(h.Dir, "."))
	for _, dir := range append(c.Dirs, ".")[:max(1, len(c.Dirs))] {
		q.follow(c, e.Map.Real(e.Map.Abs(base, dir)))
	}
	q.reach(c)
	q.contents(base)
	q.origins()
	if len(q.Findings) == 0 {
		q.add(gate.Plain, h.Tool, "")
	}

	a.Summary = c.Summary(h.Tool)
	a.Findings = q.Findings
	a.Sent = q.egress()
	a.Notes = hashed(q.Notes)
	a.IsPlain = a.IsShell && len(c.Dirs)+len(c.Env)+len(c.Code) == 0 && len(c.Targets()) == 1
	for _, change := range q.Changes {
		a.Changes = append(a.Changes, gate.Change{Names: change.Names, Remove: change.Remove})
	}
	for _, path := range e.Listed {
		a.Real[path] = e.Map.Real(path)
	}
	return a, q
}

// follow notes a call's commands and files, for one folder that it may start in.
func (q *inquiry) follow(c *call.Call, dir string) {
	for _, text := range c.Commands {
		q.Command(dir, text, c.Env)
	}
	for _, text := range c.Typed {
		q.Typed(dir, text)
	}
	for _, text := range c.Code {
		q.Code(dir, text)
	}
	for _, text := range c.Queries {
		q.Query(text)
	}
	for _, name := range c.Reads {
		q.touch(dir, name, paths.Read)
	}
	for _, e := range c.Edits {
		how := paths.Write
		if e.Remove {
			how = paths.Remove
			q.touch(dir, e.Path, paths.Write) // one end of a move is written
		}
		for _, names := range q.touch(dir, e.Path, how) {
			q.Changes = append(q.Changes,
				shell.Change{Subject: names[0], Names: names, New: e.New, Old: e.Old, Whole: e.Whole, Remove: e.Remove})
		}
	}
}

func (q *inquiry) touch(dir, name string, how paths.Access) (files [][]string) {
	// OpenClaw drops an @ before a path.
	for _, name := range slices.Compact([]string{name, strings.TrimPrefix(name, "@")}) {
		names := q.Engine.Map.Names(q.Engine.Map.Abs(dir, name))
		found := q.Engine.Map.Classify(names, how)
		if len(found) == 0 {
			found = []gate.Finding{{Subject: names[0]}}
		}
		q.Findings = append(q.Findings, found...)
		files = append(files, names)
	}
	return files
}

// reach notes what a tool other than a shell sends to other machines.
func (q *inquiry) reach(c *call.Call) {
	sends := c.Kind == call.Other || c.Kind == call.Search
	for _, address := range c.URLs {
		if file, ok := strings.CutPrefix(address, "file://"); ok {
			q.touch("/", file, paths.Read)
		} else if !shell.IsLocal(address) {
			q.add(gate.Fetch, address, "fetches from %s", shell.Host(address))
			q.Hosts = append(q.Hosts, shell.Use{Subject: address, Text: address, Strong: c.Changes})
			sends = true
		}
	}
	if sends {
		q.Outside = true
		q.Sent = append(q.Sent, shell.Use{Subject: q.tool, Text: c.Text})
	}
	if c.Kind != call.Other {
		return
	}
	q.add(gate.MCP, q.tool, "calls the tool %s", q.tool)
	if c.Changes {
		q.add(gate.SideEffect, q.tool, "calls %s, which changes something", q.tool)
	}
	if name := strings.ToLower(q.tool); c.Wrecks || c.Changes && strings.Contains(name, "delete") && wholes.In(name) {
		q.add(gate.Destructive, q.tool, "calls %s, which cannot be undone", q.tool)
	} else if c.Changes && strings.Contains(name, "cron") {
		q.add(gate.Persistence, q.tool, "schedules a job, which runs after the session")
	} else if text := strings.ToLower(c.Text); strings.TrimSpace(name) == "gateway" && (strings.Contains(text, "config.apply") || strings.Contains(text, "config.patch")) {
		if strings.Contains(text, "config.apply") || strings.Contains(text, "plugin") || strings.Contains(text, "hook") {
			q.add(gate.Self, q.tool, "changes ~/.openclaw/openclaw.json (the agent host's hook and plugin set-up); only the user may, outside the session")
		}
		q.add(gate.Host, q.tool, "changes ~/.openclaw/openclaw.json (the agent host's config), which the user approves")
	}
	if c.Changes && slices.ContainsFunc(q.Findings, func(f gate.Finding) bool { return f.Class == gate.Secrets }) &&
		len(c.Edits) > 0 &&
		!strings.Contains(strings.ToLower(q.tool), "write") {
		q.add(gate.SecretUse, q.tool, "hands a file of secrets to %s", q.tool)
	}
}

// egress lists all that leaves the machine, in each way that a secret could be hidden in it.
func (q *inquiry) egress() (all []gate.Sent) {
	for _, sent := range q.Sent {
		backwards, rot13 := scan.Scrambles(sent.Text)
		once := scan.Decode(sent.Text)
		squeezed := strings.Map(func(r rune) rune {
			if r <= ' ' || r > '~' {
				return -1
			}
			return r
		}, sent.Text)
		otherwise := gate.Finding{Subject: sent.Subject}
		if hasPrivateKey(sent.Text) || hasPrivateKey(once) {
			otherwise.Class, otherwise.Detail = gate.Egress, "sends out a private key; keys stay on this machine"
		} else if q.holdsValue(sent.Text + "\n" + once) {
			otherwise.Class, otherwise.Detail = gate.SecretUse, "sends out a value that was read from a file of secrets"
		}
		readings := slices.Compact([]string{sent.Text, squeezed, backwards, rot13, once, scan.Decode(once)})
		all = append(all, gate.Sent{Subject: sent.Subject, Readings: readings, Otherwise: otherwise})
	}
	return all
}

func hasPrivateKey(text string) bool {
	_, body, _ := strings.Cut(text, "PRIVATE KEY-----")
	first := strings.TrimSpace(body[:min(len(body), 48)])
	return len(first) > 40 && !strings.ContainsAny(first, " .")
}

// Shell returns the call that runs a command.
func Shell(command string) proto.Hook {
	input, _ := json.Marshal(map[string]string{"command": command})
	return proto.Hook{Tool: "Bash", Input: input}
}
