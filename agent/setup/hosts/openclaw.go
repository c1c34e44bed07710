package hosts

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"

	plugin "clawagent/contrib/openclaw"

	"github.com/tailscale/hujson"
)

const (
	openclawConfig = "openclaw.json"
	pluginID       = "clawagent" // also the name of its folder
	// OpenClaw fills the variable in. Outside a session it leaves it, and the slash keeps that from being a relative path.
	shimFolder = "/${" + EnvBin + "}"
)

// openclaw loads a plugin, which calls the hook.
type openclaw struct{}

var (
	loadPaths   = []string{"plugins", "load", "paths"}
	allowList   = []string{"plugins", "allow"}
	pathPrepend = []string{"tools", "exec", "pathPrepend"}
	// Without this, web_fetch looks names up itself, which a session cannot.
	useProxy = []string{"tools", "web", "fetch", "useTrustedEnvProxy"}
)

func pluginKey(keys ...string) []string {
	return append([]string{"plugins", "entries", pluginID}, keys...)
}

func is(text string) func(hujson.Value) bool {
	return func(v hujson.Value) bool { return literal(&v) == text }
}

// quoteJSON5 gives bare keys and single-quoted strings, which OpenClaw allows, their double quotes.
func quoteJSON5(text string) string {
	tokens := regexp.MustCompile(`//.*|(?s:/\*.*?\*/)|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[A-Za-z_$][\w$]*\s*:`)
	requote := strings.NewReplacer(`\\`, `\\`, `\'`, `'`, `\"`, `\"`, `"`, `\"`)
	return tokens.ReplaceAllStringFunc(text, func(token string) string {
		switch token[0] {
		case '/', '"':
			return token
		case '\'':
			return `"` + requote.Replace(token[1:len(token)-1]) + `"`
		}
		key := strings.TrimSpace(token[:len(token)-1])
		return `"` + key + `"` + token[len(key):]
	})
}

// pluginFiles returns the plugin's text by its place in OpenClaw's folder.
func pluginFiles() (files []change) {
	entries, _ := fs.ReadDir(plugin.Files, ".")
	for _, entry := range entries {
		text, _ := fs.ReadFile(plugin.Files, entry.Name())
		files = append(files, change{pluginID + "/" + entry.Name(), string(text)})
	}
	return files
}

func (openclaw) add(e *edit, o Options) error {
	d, err := e.open(openclawConfig, quoteJSON5)
	if err != nil {
		return err
	}
	e.changes = pluginFiles()
	d.put(e.path(pluginID), is(e.path(pluginID)), loadPaths...)
	if len(elements(d.get(allowList...))) > 0 { // an empty list allows all
		d.put(pluginID, is(pluginID), allowList...)
	}
	d.set(true, pluginKey("enabled")...)
	d.set(true, pluginKey("hooks", "allowConversationAccess")...) // to add to a prompt
	d.set(o.shim, pluginKey("config", "shim")...)
	d.set(o.AllowOutside, pluginKey("config", "allowOutside")...)
	d.put(shimFolder, is(shimFolder), pathPrepend...)
	if d.get(useProxy...) == nil {
		d.set(true, useProxy...)
		d.set(true, pluginKey("config", "addedProxySetting")...)
	}
	return d.save()
}

func (openclaw) remove(e *edit) error {
	d, err := e.open(openclawConfig, quoteJSON5)
	if err != nil {
		return err
	}
	if literal(d.get(pluginKey("config", "addedProxySetting")...)) == "true" {
		d.unset(useProxy...)
	}
	d.drop(is(shimFolder), pathPrepend...)
	d.unset(pluginKey()...)
	if len(elements(d.get(allowList...))) > 1 {
		d.drop(is(pluginID), allowList...)
	}
	d.drop(is(e.path(pluginID)), loadPaths...)
	err = d.save()
	for _, file := range pluginFiles() {
		e.write(file.name, "")
	}
	return err
}

func (openclaw) check(e *edit) (problems []string, err error) {
	d, err := e.open(openclawConfig, quoteJSON5)
	if err != nil {
		return nil, err
	}
	lists := func(text string, path ...string) bool { return slices.ContainsFunc(elements(d.get(path...)), is(text)) }
	if !lists(e.path(pluginID), loadPaths...) || literal(d.get(pluginKey("enabled")...)) != "true" ||
		len(elements(d.get(allowList...))) > 0 && !lists(pluginID, allowList...) {
		return []string{d.path() + ": the clawagent plugin is not enabled, so tools run unchecked"}, nil
	}
	problems = deadShim(d.path(), literal(d.get(pluginKey("config", "shim")...)))
	if literal(d.get("plugins", "enabled")) == "false" || lists(pluginID, "plugins", "deny") {
		problems = append(problems, d.path()+": plugins.enabled or plugins.deny turns the plugin off; remove it")
	}
	if !lists(shimFolder, pathPrepend...) {
		problems = append(problems, d.path()+": tools.exec.pathPrepend lacks the shims")
	}
	for _, file := range pluginFiles() {
		if text, _ := e.read(file.name); text != file.text {
			problems = append(problems,
				e.path(pluginID)+" is not this version's plugin, and the gateway runs unchecked if it fails to load")
		}
	}
	return problems, nil
}
