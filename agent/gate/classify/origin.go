package classify

import (
	"slices"
	"strings"
	"sync"

	"clawagent/agent/gate"
	"clawagent/agent/gate/call"
	"clawagent/agent/gate/scan"
	"clawagent/agent/gate/shell"
	"clawagent/agent/gate/words"
	"clawagent/internal/redact"
	"clawagent/proto"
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

// A Lesson is what a call's result teaches.
type Lesson struct {
	Call   *gate.Assessment
	Found  scan.Result
	Memory gate.Memory // the commands and addresses in it
}

// Learn scans the result of a call.
func (e Engine) Learn(h proto.Hook) Lesson {
	a, q := e.inquire(h)
	lesson := Lesson{Call: a}
	if call.Repeats(h.Tool) {
		return lesson
	}
	text := call.Text(h.Output)
	lesson.Found = scan.Text(text)
	suspect := lesson.Found.Level == scan.Suspect
	notes := hashed(mentioned(lesson.Found.Text, q != nil && q.Outside || lesson.Found.Level != scan.Clean, suspect))
	lesson.Found.Text = ""
	if suspect {
		lesson.Memory.Suspect = append(slices.Clip(notes), gate.NoteOf(sawSuspect))
	}
	if strings.Contains(text, redact.Marker) {
		notes = append(notes, gate.NoteOf(sawMarker))
	}
	if slices.ContainsFunc(a.Findings, func(f gate.Finding) bool { return f.Class == gate.Secrets }) {
		notes = append(notes, hashed(values(text))...)
	}
	lesson.Memory.Recent = notes
	return lesson
}

func hashed(texts []string) (notes gate.Notes) {
	for _, text := range texts[:min(len(texts), maxPerResult)] {
		notes = append(notes, gate.NoteOf(text))
	}
	return notes
}

// lookUp returns a test for whether some notes hold a text's. Most calls never ask.
func lookUp(notes gate.Notes) func(text string) bool {
	sorted := sync.OnceValue(func() gate.Notes { return slices.Sorted(slices.Values(notes)) })
	return func(text string) bool {
		_, found := slices.BinarySearch(sorted(), gate.NoteOf(text))
		return found
	}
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
		if f.Class != gate.Plain && f.Class != gate.MCP && q.Memory.SawSuspect() &&
			(q.suspects(commandNote+bare(f.Subject)) || q.suspects(commandNote+bare(strings.ReplaceAll(f.Subject, home, "~")))) {
			q.add(gate.Suspect, f.Subject, "command was copied from a suspect result"+way)
		}
	}
	for _, use := range q.Hosts {
		switch host := shell.Host(use.Text); {
		case commonHosts.Has(host):
		case q.suspects(hostNote + host):
			q.add(gate.Suspect, use.Subject, "contacts %s, an address from a suspect result"+way, host)
		case use.Strong && q.recent(hostNote+host):
			q.add(gate.Untrusted, use.Subject, "sends data to %s, an address from a tool's result", host)
		}
	}
	for _, use := range q.Packages {
		switch {
		case !q.recent(packageNote+use.Text) && !q.suspects(packageNote+use.Text), q.dependsOn(use.Text):
		case q.suspects(packageNote + use.Text):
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

func (q *inquiry) holdsValue(text string) bool {
	if !q.recent(sawValues) {
		return false
	}
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		if len(word) >= 12 && (q.recent(valueNote+word) || q.recent(valueNote+word[strings.LastIndexByte(word, '/')+1:])) {
			return true
		}
	}
	return false
}
