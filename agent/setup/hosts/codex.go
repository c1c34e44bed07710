package hosts

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

const (
	codexConfig = "config.toml"
	// mark ends each line of ours that starts a setting or a table.
	mark = " # clawagent"
	// A login shell would reset PATH, and with it lose the shims.
	noLoginShell = "allow_login_shell = false" + mark
)

// codex has a hook file, but skips without a word any hook that its config does not trust.
type codex struct{}

type codexSettings struct {
	AllowLoginShell *bool `toml:"allow_login_shell"`
	Hooks           struct {
		State map[string]struct {
			Enabled     *bool
			TrustedHash string `toml:"trusted_hash"`
		}
	}
}

func parseCodex(path, text string) (s codexSettings, err error) {
	if err = toml.Unmarshal([]byte(strings.TrimPrefix(text, bom)), &s); err == nil {
		return s, nil
	}
	line := 1
	if place, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = place.Position()
	}
	return s, fmt.Errorf("%s is not valid TOML at line %d; correct it there", path, line)
}

var codexEvents = map[string]string{
	"PreToolUse":   "pre_tool_use",
	"PostToolUse":  "post_tool_use",
	"SessionStart": "session_start",
	"PreCompact":   "pre_compact",
}

// trust returns the hash that Codex expects for each of our hooks, by its key in hooks.state.
func trust(d *document) map[string]string {
	paths := []string{d.path()}
	if dir, err := filepath.EvalSymlinks(d.edit.dir); err == nil { // as Codex does with $CODEX_HOME
		paths = append(paths, filepath.Join(dir, d.name))
	}
	hashes := map[string]string{}
	for event, name := range codexEvents {
		for i, entry := range elements(d.get("hooks", event)) {
			for j, handler := range codexHooks.handlers(entry) {
				if !codexHooks.isOurs(handler) {
					continue
				}
				for _, path := range paths {
					hashes[fmt.Sprintf("%s:%s:%d:%d", path, name, i, j)] = codexHash(event, entry, handler)
				}
			}
		}
	}
	return hashes
}

// codexHash is how Codex knows one handler of a group.
func codexHash(event string, group, handler hujson.Value) string {
	handler = handler.Clone()
	handler.Standardize()
	fields := map[string]any{"async": false, "timeout": 600}
	_ = json.Unmarshal(handler.Pack(), &fields)
	identity := map[string]any{"event_name": codexEvents[event], "hooks": []map[string]any{fields}}
	if matcher := at(&group, "matcher"); matcher != nil {
		identity["matcher"] = literal(matcher)
	}
	canonical := hujson.Value{Value: encode(identity, 0)}
	canonical.Minimize()
	return fmt.Sprintf("sha256:%x", sha256.Sum256(canonical.Pack()))
}

func header(key string) string { return "[hooks.state." + string(hujson.String(key)) + "]" }

// unmark removes our lines from config.toml, and any other table for one of the keys.
func unmark(text string, keys []string) string {
	var kept strings.Builder
	if strings.HasPrefix(text, bom) {
		kept.WriteString(bom)
	}
	inOurs := false
	for line := range strings.Lines(strings.TrimPrefix(text, bom)) {
		trimmed := strings.TrimSpace(line)
		if strings.HasPrefix(trimmed, "[") {
			inOurs = strings.HasSuffix(trimmed, "]"+mark) ||
				slices.ContainsFunc(keys, func(key string) bool { return trimmed == header(key) })
		}
		if trimmed != noLoginShell && (!inOurs || trimmed == "" || trimmed[0] == '#') {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func (codex) add(e *edit, o Options) error {
	d, err := codexHooks.merge(e, o)
	if err != nil {
		return err
	}
	text, err := e.read(codexConfig)
	if err != nil {
		return err
	}
	s, err := parseCodex(e.path(codexConfig), text)
	if err != nil {
		return err
	}
	hashes := trust(d)
	if s.AllowLoginShell != nil && s.trusts(hashes) {
		return nil
	}
	keys := slices.Sorted(maps.Keys(hashes))
	end := "\n"
	if strings.Contains(text, "\r\n") {
		end = "\r\n"
	}
	body := strings.TrimPrefix(unmark(text, keys), bom)
	if body != "" && !strings.HasSuffix(body, "\n") {
		body += end
	}
	s, _ = parseCodex("", body)
	if s.AllowLoginShell == nil {
		body = noLoginShell + end + body
	}
	for _, key := range keys {
		body += header(key) + mark + end + `trusted_hash = "` + hashes[key] + `"` + end
	}
	if s, err = parseCodex("", body); err != nil || !s.trusts(hashes) {
		return fmt.Errorf(
			"%s sets hooks.state in a form that cannot be added to; write it as [hooks.state.\"KEY\"] tables",
			e.path(codexConfig))
	}
	if strings.HasPrefix(text, bom) {
		body = bom + body
	}
	e.write(codexConfig, body)
	return nil
}

func (s codexSettings) trusts(hashes map[string]string) bool {
	for key, hash := range hashes {
		if state := s.Hooks.State[key]; state.TrustedHash != hash || isOff(state.Enabled) {
			return false
		}
	}
	return true
}

func isOff(setting *bool) bool { return setting != nil && !*setting }

func (codex) remove(e *edit) error {
	text, err := e.read(codexConfig)
	e.write(codexConfig, unmark(text, nil))
	return errors.Join(err, codexHooks.remove(e))
}

func (codex) check(e *edit) ([]string, error) {
	problems, err := codexHooks.check(e)
	if err != nil {
		return nil, err
	}
	path := e.path(codexConfig)
	d, err1 := e.open(codexHooks.name)
	text, err2 := e.read(codexConfig)
	s, err3 := parseCodex(path, text)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	if !s.trusts(trust(d)) {
		problems = append(problems, path+": the hooks are not trusted as they stand, so Codex skips them")
	}
	if !isOff(s.AllowLoginShell) {
		problems = append(problems,
			path+": a login shell resets PATH and loses the shims; set allow_login_shell = false")
	}
	return problems, nil
}
