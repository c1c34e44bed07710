package authority

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/policy/rule"
)

// Run is the act of running a tool.
type Run struct {
	Tool string
	Args []string
}

func (r Run) needs(v *View) Decision {
	tool, ok := v.Tool(r.Tool)
	if !ok {
		return missing(ToolKind, r.Tool, fmt.Sprintf(
			"the tool %.64q is not in this session's scope (%s); list it in the profile %s and start a new session",
			r.Tool, cmp.Or(strings.Join(v.Scope.Tools, ", "), "no tools"), v.Profile))
	}
	now := v.now.Tools[r.Tool]
	if now.Binary == tool.Binary && now.SHA256 != "" && now.SHA256 != tool.SHA256 {
		return Decision{OpenedOnly: true, Verdict: rule.Verdict{
			Effect: rule.Deny,
			Rule:   "tools." + r.Tool + ".sha256",
			Reason: "the tool was pinned to another sha256 when this session started",
		}}
	}
	return Decision{Credentials: tool.Credentials}
}

func (r Run) judge(_ *View, c *config.Config, tainted bool) rule.Verdict {
	tool := c.Tools[r.Tool]
	return tool.Judge(r.Args).Worst(whenTainted(tainted, tool.WhenTainted, "tools."+r.Tool))
}

// A running tool has its secrets and its jail for good, so it ends if it should now have less of either.
func (r Run) loses(before, after *View) bool {
	was := before.tools[r.Tool]
	is := after.tools[r.Tool]
	for _, name := range was.Credentials {
		nowHidden := after.IsBound(name) && !before.IsBound(name)
		if nowHidden || !slices.Contains(is.Credentials, name) {
			return true
		}
	}
	wasRead, wasWrite := before.folders(was)
	isRead, isWrite := after.folders(is)
	return !allInFolders(wasRead, isRead) ||
		!allInFolders(wasWrite, isWrite) ||
		!subset(after.Scope.Hide, before.Scope.Hide) ||
		!subset(is.Hide, was.Hide) ||
		confined(is) && !confined(was) ||
		is.MCP != nil && was.MCP == nil ||
		onHostNetwork(was) && !onHostNetwork(is)
}

// folders returns what a tool may read and write beside the workspace.
func (v *View) folders(t config.Tool) (read, write []string) {
	write = slices.Concat(v.Scope.Write, config.Strings(t.Write))
	return slices.Concat(v.Scope.Read, config.Strings(t.Read), write), write
}

func allInFolders(paths, folders []string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool { return !rule.InFolders(path, folders) })
}

func confined(t config.Tool) bool { return config.On(t.Confine, true) }

func onHostNetwork(t config.Tool) bool { return t.Network == "host" || !confined(t) }

// mergeTool returns a tool as it was when the session opened, less what the config in force takes away.
func mergeTool(now, opened config.Tool) config.Tool {
	t := opened
	t.Timeout = now.Timeout
	t.UsePty = now.UsePty
	t.MCP = cmp.Or(opened.MCP, now.MCP) // it says only that messages are read; each config's rules judge them
	if t.SHA256 == "" && now.Binary == t.Binary {
		t.SHA256 = now.SHA256
	}
	if !config.On(now.UseStdin, true) {
		t.UseStdin = now.UseStdin
	}
	if !config.On(t.UseStdin, true) {
		t.UsePty = nil
	}
	if confined(now) {
		t.Confine = now.Confine
	}
	if now.Network != "host" && (confined(now) || opened.Network != "host") {
		t.Network = now.Network
	} else if onHostNetwork(opened) {
		t.Network = "host"
	}
	t.Read = intersectPaths(slices.Concat(opened.Read, opened.Write), slices.Concat(now.Read, now.Write))
	t.Write = intersectPaths(opened.Write, now.Write)
	t.Ports = common(opened.Ports, now.Ports)
	t.Hide = union(opened.Hide, now.Hide)
	t.Databases = common(opened.Databases, now.Databases)
	t.RedactOutput = mergeRedactions(now.RedactOutput, opened.RedactOutput)
	mergeEnv(&t, now)
	return t
}

func intersectPaths(a, b []config.Path) []config.Path {
	var both []config.Path
	for _, path := range rule.IntersectFolders(config.Strings(a), config.Strings(b)) {
		both = append(both, config.Path(path))
	}
	return both
}

func mergeRedactions(now, opened []config.Redaction) []config.Redaction {
	all := slices.Clone(opened)
	for _, r := range now {
		known := slices.ContainsFunc(opened, func(old config.Redaction) bool {
			return old.Pattern.String() == r.Pattern.String()
		})
		if !known {
			all = append(all, r)
		}
	}
	return all
}

// mergeEnv drops the variables and the file that hold a credential which the tool
// has lost. Literal ones stay as they were, since they may be what restricts it.
func mergeEnv(t *config.Tool, now config.Tool) {
	opened := *t
	t.Env = map[string]config.Template{}
	t.Credentials = nil
	for name, value := range opened.Env {
		uses := value.Names()
		if slices.Contains(opened.Credentials, string(value)) {
			uses = []string{string(value)}
		}
		if subset(uses, now.Credentials) {
			t.Env[name] = value
			t.Credentials = union(t.Credentials, uses)
		}
	}
	if file := opened.ConfigFile; file != nil && subset(file.Credentials, now.Credentials) {
		t.Credentials = union(t.Credentials, file.Credentials)
	} else {
		t.ConfigFile = nil
	}
	slices.Sort(t.Credentials)

	// A caller does not get to choose what either config sets itself.
	set := slices.Concat(config.Names(opened.Env), config.Names(now.Env), config.Names(now.ForcedEnv))
	t.RequestEnv = slices.DeleteFunc(common(opened.RequestEnv, now.RequestEnv), func(name string) bool {
		return slices.Contains(set, name)
	})
}

// Binaries returns the program of each of the session's tools.
func (v *View) Binaries() map[string]string {
	paths := map[string]string{}
	for name, tool := range v.tools {
		paths[name] = string(tool.Binary)
	}
	return paths
}

// Message is the act of passing a message to an MCP server that runs as a tool.
type Message struct {
	Tool string
	Ops  []rule.Op
}

func (m Message) needs(v *View) Decision {
	d := Run{Tool: m.Tool}.needs(v)
	d.Credentials = nil // the server got them when it started
	return d
}

func (m Message) judge(_ *View, c *config.Config, tainted bool) rule.Verdict {
	tool := c.Tools[m.Tool]
	return tool.MCP.Judge(m.Ops).Worst(whenTainted(tainted, tool.WhenTainted, "tools."+m.Tool))
}

func (Message) loses(_, _ *View) bool { return false }

func (m Message) operations() []string { return rule.OpStrings(m.Ops) }
