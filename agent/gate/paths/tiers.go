package paths

import (
	"path"
	"slices"
	"strings"

	"clawagent/agent/gate"
	"clawagent/proto"
	"clawagent/sandbox/guard"
)

// An Access is what a call does to a path.
type Access int

// The accesses.
const (
	Read   Access = iota
	Name          // hands it to a program that may do anything with it
	Write         // creates or changes it
	Remove        // deletes it, moves it away or changes its mode, with all that is in it
)

// A Map is a tree that knows where the control plane is.
type Map struct {
	Tree
	own   []proto.Guard     // clawagent's files; those with Hide hold secrets
	alias map[string]string // where links in the usual places lead, and from where
}

// NewMap looks up where clawagent's own files and the hosts' settings really are.
func NewMap(t Tree, own []proto.Guard) *Map {
	m := &Map{Tree: t, own: slices.Clone(own), alias: map[string]string{}}
	for _, g := range own {
		if real := t.Real(g.Path); real != g.Path {
			m.own = append(m.own, proto.Guard{Path: real, What: g.What, Hide: g.Hide})
		}
	}
	// People link their settings into a repository of dotfiles, where they have other names.
	for entry := range strings.FieldsSeq(string(hookSetUp+" "+gitSettings+" "+startUpHome+" ") + string(hostFolders)) {
		for _, dir := range []string{t.Home, t.Workspace} {
			if name := path.Join(t.Real(dir), entry); dir != "" && t.Real(name) != name {
				m.alias[t.Real(name)] = name
			}
		}
	}
	if real := t.Real(t.Home); real != t.Home {
		m.alias[real] = t.Home
	}
	return m
}

// Names returns the names that an absolute path goes by, the real one first.
func (m *Map) Names(abs string) []string {
	names := []string{m.Real(abs), path.Clean(abs)}
	for real, usual := range m.alias {
		if guard.Within(names[0], real) {
			names = append(names, usual+names[0][len(real):])
		}
	}
	return slices.Compact(names)
}

// Classify says what an access to a path amounts to. It takes the path's Names.
func (m *Map) Classify(names []string, how Access) (found []gate.Finding) {
	for _, name := range names {
		c, detail := m.reading(name)
		if how != Read && (c != gate.SelfSecret || how != Name) {
			c, detail = m.writing(name, how)
		}
		if how == Name && c != gate.SelfSecret {
			if c != gate.Self && c != gate.GitExec {
				continue
			}
			c = gate.SelfTouch
			detail = "hands " + m.Short(name) + " to a program that could change it; to look at it, use cat, grep or jq"
		}
		if c != gate.Plain && !slices.ContainsFunc(found, func(f gate.Finding) bool { return f.Class == c }) {
			found = append(found, gate.Finding{Class: c, Subject: names[0], Path: names[0], Detail: detail})
		}
	}
	return found
}

// mine reports whether a guard covers a path. A workspace may lie in one of our folders.
func (m *Map) mine(name string, g proto.Guard) bool {
	return guard.Within(name, g.Path) && (!guard.Within(name, m.Workspace) || !guard.Within(m.Workspace, g.Path))
}

func (m *Map) reading(name string) (gate.Class, string) {
	for _, g := range m.own {
		if g.Hide && m.mine(name, g) {
			return gate.SelfSecret, "reads " + m.Short(
				name,
			) + " (" + g.What + "); use a brokered tool or route, which adds the secret for you"
		}
	}
	switch {
	case hostSecrets.covers(name):
		return gate.SelfSecret, "reads " + m.Short(name) + " (the agent host's own log-in); the host uses it by itself"
	case IsSecret(name):
		return gate.Secrets, "reads " + m.Short(name) + ", which holds secrets"
	}
	return gate.Plain, ""
}

func (m *Map) writing(name string, how Access) (gate.Class, string) {
	changes := "changes " + m.Short(name)
	// Removing the home folder or the workspace is destructive before it is anything else.
	whole := how == Remove && !guard.Within(m.Home, name) && !guard.Within(m.Workspace, name)
	for _, g := range m.own {
		if m.mine(name, g) || whole && guard.Within(g.Path, name) {
			return gate.Self, changes + " (" + g.What + "); only the user may, in a terminal outside the session"
		}
	}
	below, host := hostFolder(name)
	home, inHome := strings.CutPrefix(name, m.Home)
	switch base := path.Base(name); {
	case hookSetUp.covers(name), host && below == "" && whole, host && below == "openclaw.json":
		return gate.Self, changes + " (the agent host's hook and plugin set-up); only the user may, outside the session, as with `clawagent init --agent`"
	case strings.HasPrefix(base, "clawagent.") && strings.Contains(name, "/systemd/"),
		strings.Contains(name, "/clawagent.service.d"):
		return gate.Self, changes + " (the daemon's unit); only the user may, in a terminal outside the session"
	case how == Write && (inGit(name) || gitSettings.covers(name)):
		return gate.GitExec, changes + ", which makes git run programs; use `git config` for plain settings, and leave hooks to the user"
	case host || hostConfig.covers(name):
		return gate.Host, changes + " (the agent host's config), which the user approves path by path"
	case how == Remove:
	case startUp.covers(name),
		inHome && startUpHome.covers(home),
		hookRunners.covers(name),
		path.Ext(base) == ".pth" && strings.Contains(name, "-packages/"):
		return gate.Persistence, changes + ", which takes effect after the session"
	case IsInstructions(name):
		return gate.Instructions, changes + ", which agents read as instructions"
	}
	return gate.Plain, ""
}
