package hosts

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailscale/hujson"
	"mvdan.cc/sh/v3/shell"
	"mvdan.cc/sh/v3/syntax"
)

// hostTimeout is how long a host waits for a hook: long enough for a person to
// answer within the default approvals.timeout.
const hostTimeout = 150 * time.Second

// A hookFile is a JSON file that lists commands under hooks.EVENT.
type hookFile struct {
	host, name string
	before     []string // the events that can stop a call
	after      []string
	lifecycle  []string

	grouped    bool // commands sit in groups with a matcher; if not, the file has a version
	nameEvent  bool // the payload does not say which event it is
	commandKey string
	timeoutKey string
	unit       time.Duration
	closedKey  string // makes the host block a call whose hook failed
	closed     any
	switches   []offSwitch
}

// An offSwitch is a setting that turns all hooks off.
type offSwitch struct{ key, value string }

var (
	claudeHooks = hookFile{
		host: "claude", name: "settings.json", grouped: true,
		commandKey: "command", timeoutKey: "timeout", unit: time.Second, closedKey: "onFailure", closed: "block",
		before:    []string{"PreToolUse"},
		after:     []string{"PostToolUse", "PostToolUseFailure"},
		lifecycle: []string{"SessionStart", "PreCompact"},
		switches:  []offSwitch{{"disableAllHooks", "true"}},
	}
	codexHooks = hookFile{
		host: "codex", name: "hooks.json", grouped: true,
		commandKey: "command", timeoutKey: "timeout", unit: time.Second, closedKey: "onFailure", closed: "block",
		before:    []string{"PreToolUse"},
		after:     []string{"PostToolUse"},
		lifecycle: []string{"SessionStart", "PreCompact"},
	}
	cursorHooks = hookFile{
		host: "cursor", name: "hooks.json",
		commandKey: "command", timeoutKey: "timeout", unit: time.Second, closedKey: "failClosed", closed: true,
		before:    []string{"beforeShellExecution", "beforeMCPExecution", "beforeReadFile", "preToolUse"},
		after:     []string{"postToolUse", "postToolUseFailure"},
		lifecycle: []string{"sessionStart", "preCompact"},
	}
	copilotHooks = hookFile{
		host: "copilot", name: "hooks/clawagent.json", nameEvent: true,
		commandKey: "bash", timeoutKey: "timeoutSec", unit: time.Second,
		before:    []string{"preToolUse"},
		after:     []string{"postToolUse", "postToolUseFailure"},
		lifecycle: []string{"sessionStart", "preCompact"},
		switches:  []offSwitch{{"disableAllHooks", "true"}},
	}
	geminiHooks = hookFile{
		host: "gemini", name: "settings.json", grouped: true,
		commandKey: "command", timeoutKey: "timeout", unit: time.Millisecond,
		before:    []string{"BeforeTool"},
		after:     []string{"AfterTool"},
		lifecycle: []string{"SessionStart", "PreCompress"},
		switches:  []offSwitch{{"hooksConfig.enabled", "false"}},
	}
)

func (f hookFile) events() []string { return slices.Concat(f.before, f.after, f.lifecycle) }

// entry is what goes in an event's list.
func (f hookFile) entry(event string, o Options) (map[string]any, error) {
	shim, err := syntax.Quote(o.shim, syntax.LangPOSIX)
	if err != nil {
		return nil, fmt.Errorf("a shell cannot name %q; install clawagent in another folder", o.shim)
	}
	command := fmt.Sprintf("%s hook %s --timeout %.0fs", shim, f.host, hostTimeout.Seconds())
	if f.nameEvent {
		command += " --event " + event
	}
	if o.AllowOutside {
		command += " --allow-outside"
	}
	handler := map[string]any{"type": "command", f.timeoutKey: int(hostTimeout / f.unit)}
	if slices.Contains(f.before, event) {
		command += " || exit 2" // the one status that every host takes for "deny"
		if f.closedKey != "" {
			handler[f.closedKey] = f.closed
		}
	}
	handler[f.commandKey] = command
	if !f.grouped {
		return handler, nil
	}
	group := map[string]any{"hooks": []map[string]any{handler}}
	if !slices.Contains(f.lifecycle, event) {
		group["matcher"] = "*"
	}
	return group, nil
}

// words returns the words of a handler's command, if it is ours.
func (f hookFile) words(handler hujson.Value) []string {
	command, _, _ := strings.Cut(literal(at(&handler, f.commandKey)), " || ")
	words, _ := shell.Fields(command, nil)
	if len(words) >= 3 && strings.HasSuffix("/"+words[0], "/claw-shim") && words[1] == "hook" && words[2] == f.host {
		return words
	}
	return nil
}

func (f hookFile) isOurs(handler hujson.Value) bool { return f.words(handler) != nil }

func (f hookFile) handlers(entry hujson.Value) []hujson.Value {
	if f.grouped {
		return elements(at(&entry, "hooks"))
	}
	return []hujson.Value{entry}
}

func (f hookFile) allOurs(entry hujson.Value) bool {
	handlers := f.handlers(entry)
	return len(handlers) > 0 && !slices.ContainsFunc(handlers, func(h hujson.Value) bool { return !f.isOurs(h) })
}

// leaveShared takes our command out of groups that also hold the user's.
func (f hookFile) leaveShared(d *document, event string) {
	for _, entry := range elements(d.get("hooks", event)) {
		if !f.allOurs(entry) && slices.ContainsFunc(f.handlers(entry), f.isOurs) {
			d.cut(at(&entry, "hooks").Value.(*hujson.Array), 0, f.isOurs)
		}
	}
}

func (f hookFile) add(e *edit, o Options) error {
	_, err := f.merge(e, o)
	return err
}

func (f hookFile) merge(e *edit, o Options) (*document, error) {
	d, err := e.open(f.name)
	if err != nil {
		return nil, err
	}
	if !f.grouped {
		d.ensure(1, "version")
	}
	for _, event := range f.events() {
		entry, err := f.entry(event, o)
		if err != nil {
			return nil, err
		}
		f.leaveShared(d, event)
		d.put(entry, f.allOurs, "hooks", event)
	}
	return d, d.save()
}

func (f hookFile) remove(e *edit) error {
	d, err := e.open(f.name)
	if err != nil {
		return err
	}
	for _, event := range f.events() {
		f.leaveShared(d, event)
		d.drop(f.allOurs, "hooks", event)
	}
	if root, _ := member(&d.root, "version"); d.touched && !f.grouped && len(members(root)) == 1 {
		d.unset("version")
	}
	return d.save()
}

func (f hookFile) check(e *edit) (problems []string, err error) {
	d, err := e.open(f.name)
	if err != nil {
		return nil, err
	}
	var missing []string
	for _, event := range f.events() {
		found := false
		for _, entry := range elements(d.get("hooks", event)) {
			handlers := f.handlers(entry)
			if i := slices.IndexFunc(handlers, f.isOurs); i >= 0 &&
				slices.Contains([]string{"", "*", ".*"}, literal(at(&entry, "matcher"))) {
				found = true
				problems = append(problems, f.flaws(d.path(), event, handlers[i])...)
			}
		}
		if !found {
			missing = append(missing, event)
		}
	}
	if missing != nil {
		problems = append(problems, fmt.Sprintf("%s: no hook sees every %s", d.path(), strings.Join(missing, ", ")))
	}
	return problems, nil
}

func (f hookFile) flaws(file, event string, handler hujson.Value) []string {
	words := f.words(handler)
	flaws := deadShim(file, words[0])
	if !slices.Contains(f.before, event) {
		return flaws
	}
	if f.closedKey != "" && literal(at(&handler, f.closedKey)) != fmt.Sprint(f.closed) {
		flaws = append(flaws,
			fmt.Sprintf("%s: %s lacks %s, so a hook that fails lets the call run", file, event, f.closedKey))
	} else if f.closedKey == "" && !strings.HasSuffix(literal(at(&handler, f.commandKey)), "|| exit 2") {
		flaws = append(flaws, fmt.Sprintf("%s: %s does not end in `|| exit 2`, so a hook that fails may let the call run", file, event))
	}
	if i := slices.Index(words[:len(words)-1], "--timeout"); i >= 0 {
		ours, _ := time.ParseDuration(words[i+1])
		if theirs, err := strconv.ParseFloat(literal(at(&handler, f.timeoutKey)), 64); err != nil ||
			time.Duration(theirs*float64(f.unit)) < ours {
			flaws = append(
				flaws,
				fmt.Sprintf("%s: the %s of %s is less than the hook's --timeout, so the host may give up first",
					file, f.timeoutKey, event),
			)
		}
	}
	return flaws
}
