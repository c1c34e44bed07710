package classify

import (
	"slices"
	"strings"

	"clawagent/agent/gate"
	"clawagent/agent/gate/call"
	"clawagent/agent/gate/scan"
	"clawagent/agent/gate/shell"
	"clawagent/agent/gate/words"
	"clawagent/internal/redact"
)

// Notes in a Memory. All but the first three have a text after them.
const (
	sawMarker   = "marker"
	sawValues   = "values"
	sawSuspect  = "suspect"
	hostNote    = "host "
	packageNote = "package "
	commandNote = "command "
	valueNote   = "value "
)

const (
	// maxPerResult bounds the notes that one result leaves.
	maxPerResult = 512
	// commonHosts turn up in any text, so naming one says nothing of where a command came from.
	commonHosts words.List = "github.com api.github.com gitlab.com"
	manifests   words.List = "package.json requirements.txt requirements-dev.txt pyproject.toml go.mod Cargo.toml Gemfile composer.json"
)

// Learn scans a call's result, and remembers the commands and addresses in it.
func (e Engine) Learn(a *Assessment, output []byte) scan.Result {
	if a.kind == call.Harmless || a.kind == call.Write { // these only repeat the agent's or the user's own words
		return scan.Result{}
	}
	text := call.Text(output)
	found := scan.Text(text)
	suspect := found.Level == scan.Suspect
	notes := mentioned(found.Text, a.outside || found.Level != scan.Clean, suspect)
	if suspect {
		notes = append(notes, sawSuspect)
	}
	e.Memory.keep(notes, suspect)
	if strings.Contains(text, redact.Marker) {
		e.Memory.keep([]string{sawMarker}, false)
	}
	if slices.ContainsFunc(a.Findings, func(f gate.Finding) bool { return f.Class == gate.Secrets }) {
		e.Memory.keep(values(text), false)
	}
	return found
}

// Proceed remembers what a call that may run leaves behind: downloads and new remotes.
func (e Engine) Proceed(a *Assessment) {
	e.Memory.keep(a.notes[:min(len(a.notes), maxPerResult)], false)
}

// mentioned lists the packages, hosts and commands in a text. Of the project's
// own files it keeps only packages that are fetched and run in one step.
func mentioned(text string, outside, suspect bool) (notes []string) {
	for line := range strings.Lines(text) {
		if len(notes) >= maxPerResult {
			return notes[:maxPerResult]
		} else if !outside && !words.List("npx bunx uvx dlx").In(line) {
			continue
		}
		all := strings.FieldsFunc(line, func(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`()<>,;|", r) })
		before, installing := "", 0
		for _, word := range all {
			word = strings.TrimRight(word, ".:!?*")
			switch {
			case strings.Contains(word, "://") && outside,
				suspect && strings.Contains(word, ".") && strings.ContainsAny(word, "@/"):
				notes = append(notes,
					hostNote+shell.Host(word[strings.LastIndexByte(word[:max(0, strings.Index(word, "://"))], '=')+1:]))
			case words.List("npx pnpx bunx uvx dlx").Has(word):
				installing = 1
			case outside && words.List("install i add get run").Has(word) && words.List("npm pnpm yarn bun pip pip3 pipx uv poetry cargo gem go brew").Has(before) && (word != "run" || before == "pipx"):
				installing = 3
			case installing > 0 && !strings.HasPrefix(word, "-"):
				notes = append(notes, packageNote+shell.PackageName(word))
				installing--
			}
			before = word
		}
		if suspect { // a command is a line, or is set off within one
			for part := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune("`;|&", r) }) {
				_, after, _ := strings.Cut(part, ": ")
				notes = append(notes, commandNote+bare(part), commandNote+bare(after))
			}
		}
	}
	return notes[:min(len(notes), maxPerResult)]
}

// bare takes from a command what quoting and spacing add.
func bare(command string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || strings.ContainsRune(`"'\$`, r) {
			return -1
		}
		return r
	}, command)
}

// origins notes where a call uses what came from a result.
func (q *inquiry) origins() {
	const way = "; check it with the user first"
	home := q.Engine.Map.Home
	for _, f := range q.Findings {
		if f.Class != gate.Plain && f.Class != gate.MCP && q.Memory.suspects(sawSuspect) &&
			(q.Memory.suspects(commandNote+bare(f.Subject)) || q.Memory.suspects(commandNote+bare(strings.ReplaceAll(f.Subject, home, "~")))) {
			q.add(gate.Suspect, f.Subject, "command was copied from a suspect result"+way)
		}
	}
	for _, use := range q.Hosts {
		switch host := shell.Host(use.Text); {
		case commonHosts.Has(host):
		case q.Memory.suspects(hostNote + host):
			q.add(gate.Suspect, use.Subject, "contacts %s, an address from a suspect result"+way, host)
		case use.Strong && q.Memory.has(hostNote+host):
			q.add(gate.Untrusted, use.Subject, "sends data to %s, an address from a tool's result", host)
		}
	}
	for _, use := range q.Packages {
		switch {
		case !q.Memory.has(packageNote+use.Text) && !q.Memory.suspects(packageNote+use.Text), q.dependsOn(use.Text):
		case q.Memory.suspects(packageNote + use.Text):
			q.add(gate.Suspect, use.Subject, "installs or runs %s, a package from a suspect result"+way, use.Text)
		default:
			q.add(gate.Untrusted, use.Subject,
				"installs or runs %s, a package that a tool's result named and the project does not use", use.Text)
		}
	}
}

func (q *inquiry) dependsOn(name string) bool {
	if view := q.Engine.Map; q.dependencies == nil {
		q.dependencies = map[string]bool{}
		for manifest := range strings.FieldsSeq(string(manifests)) {
			text := strings.ToLower(view.Text(view.Real(view.Workspace + "/" + manifest)))
			for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'=<>~[,;`, r) }) {
				q.dependencies[word] = true
			}
		}
	}
	return q.dependencies[name]
}

func isSeparator(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`=:&?,;@", r) }

// values lists what looks like a key or password in a file of secrets.
func values(text string) (notes []string) {
	for line := range strings.Lines(text) {
		i := strings.IndexAny(line, "=:")
		if i < 0 || !words.List("key token secret pass auth").In(strings.ToLower(line[:i])) {
			continue
		}
		for word := range strings.FieldsFuncSeq(line[i:], isSeparator) {
			if len(word) >= 12 && strings.ContainsAny(word, "0123456789") && !strings.HasPrefix(word, "/") &&
				len(notes) < maxPerResult {
				notes = append(notes, valueNote+word, sawValues)
			}
		}
	}
	return notes
}

func (m *Memory) holdsValue(text string) bool {
	if !m.has(sawValues) {
		return false
	}
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		if len(word) >= 12 && (m.has(valueNote+word) || m.has(valueNote+word[strings.LastIndexByte(word, '/')+1:])) {
			return true
		}
	}
	return false
}
