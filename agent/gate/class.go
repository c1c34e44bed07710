// Package gate holds what the gate's engine finds in an agent's tool call, as plain data. The engine itself, in
// classify and the packages beside it, runs in a jailed worker. The daemon applies the config's rules to this data.
package gate

// A Class is one kind of thing that a call does. docs/gate.md describes each.
type Class string

// The classes.
const (
	Plain Class = "" // a command, path or tool that is none of the others

	Unreadable   Class = "call.unreadable"
	Self         Class = "config.self"
	SelfSecret   Class = "config.secrets"
	SelfTouch    Class = "config.self_touch"
	Host         Class = "config.host"
	GitExec      Class = "config.git_exec"
	Persistence  Class = "config.persistence"
	Instructions Class = "config.instructions"
	Poison       Class = "config.instructions_payload"
	Egress       Class = "secret.egress"
	SecretUse    Class = "secret.use"
	Secrets      Class = "fs.secrets"
	Masked       Class = "fs.masked"
	ExecEncoded  Class = "shell.exec_encoded"
	Unparsed     Class = "shell.unparsed"
	Destructive  Class = "shell.destructive"
	Network      Class = "shell.network"
	Install      Class = "shell.install"
	PushExternal Class = "git.push_external"
	Fetch        Class = "network.fetch"
	MCP          Class = "mcp.call"
	SideEffect   Class = "mcp.side_effect"
	Suspect      Class = "origin.suspect"
	Untrusted    Class = "origin.untrusted"
)

// All lists the classes that a rule may name.
var All = []Class{
	Unreadable, Self, SelfSecret, SelfTouch, Host, GitExec, Persistence, Instructions, Poison, Egress, SecretUse, Secrets, Masked,
	ExecEncoded, Unparsed, Destructive, Network, Install, PushExternal, Fetch, MCP, SideEffect, Suspect, Untrusted,
}

// Fixed reports whether no rule, mode or person can allow the class.
func (c Class) Fixed() bool { return c == Self || c == SelfSecret }

// A Finding is one thing that a call does.
type Finding struct {
	Class   Class
	Subject string // the simple command, path, address or tool that does it
	Path    string // the file that it is about, if any
	Detail  string // completes "this …"
}
