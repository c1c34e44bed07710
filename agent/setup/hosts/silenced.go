package hosts

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/agent/setup/hosts/mirror"
	"clawagent/internal/safefs"
	"clawagent/internal/sys"
	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"
)

// A Sight is what a host finds when it starts.
type Sight struct {
	Root      *os.File // of its sandbox, or nil outside
	Dir       string   // where it starts
	Workspace string
	Args      []string
	Variables map[string]string // its values of proto.HostVariables

	folder string // the project's copy of the host's folder, for a look from outside
}

// settings returns nil for a file that is missing or that the host could not use either.
func (s Sight) settings(path string) mirror.Object {
	how := sys.NoMagicLinks
	if s.Root != nil {
		how |= sys.InRoot
	}
	f, err := safefs.OpenIn(s.Root, path, how)
	if err != nil {
		return nil
	}
	defer f.Close()
	text, err := mirror.ReadPlain(f)
	if err != nil {
		return nil
	}
	o, _ := mirror.Parse(path, text)
	return o
}

// projectSettings names the files in which a project can turn a host's hooks off.
var projectSettings = map[string][]string{
	"claude": {".claude/settings.json", ".claude/settings.local.json"},
	"codex":  {".codex/config.toml"},
	"gemini": {".gemini/settings.json"},
	"copilot": {
		".github/copilot/settings.json", ".github/copilot/settings.local.json",
		".claude/settings.json", ".claude/settings.local.json",
	},
}

// Silenced returns each reason why the host would run none of our hooks, with its cure.
func (h Host) Silenced(s Sight) (reasons []string) {
	dir := h.dirUnder(s.Variables[h.variable])
	files := []string{filepath.Join(dir, "settings.json")}
	if h.Name == "codex" {
		files = []string{filepath.Join(dir, codexConfig)}
	}
	for _, project := range slices.Compact([]string{s.Dir, cmp.Or(s.Workspace, s.Dir)}) {
		for _, name := range projectSettings[h.Name] {
			files = append(files, filepath.Join(project, name))
		}
	}
	for _, path := range slices.Compact(files) {
		if key := h.offSwitchIn(s.settings(path)); key != "" {
			reasons = append(reasons, fmt.Sprintf("%s: %s turns all hooks off; remove it", path, key))
		}
	}
	if h.Name == "gemini" && !s.geminiTrusts(dir) && (s.folder == "" || !s.geminiTrusts(s.folder)) {
		reasons = append(reasons, s.Dir+" is not a trusted folder, and Gemini CLI runs no hooks in one; "+
			"trust it when Gemini CLI asks, or pass --skip-trust")
	}
	return reasons
}

// SkippedBy says so if one of the host's own flags turns the hooks off, and else returns "".
func (h Host) SkippedBy(flags []string) string {
	for _, flag := range flags {
		if h.Name == "claude" && (flag == "--bare" || flag == "--safe-mode") {
			return flag + " skips all hooks; start it without that"
		}
	}
	return ""
}

// Misplaced says so if a variable leads the host to a folder that lacks the hooks, and else returns "".
func (h Host) Misplaced(s Sight) string {
	dir := h.dirUnder(s.Variables[h.variable])
	if dir == h.usualDir() || namesOurHook(s.settings(filepath.Join(dir, h.files[0]))) {
		return ""
	}
	return fmt.Sprintf("%s names %s, where there are no hooks; unset it, or run `clawagent init --agent %s` with it set",
		h.variable, userdir.Abbreviate(dir), h.Name)
}

func (h Host) offSwitchIn(settings mirror.Object) string {
	switches := belongingsOf[h.Name].hooks.switches
	if h.Name == "codex" {
		switches = []offSwitch{{"features.hooks", "false"}}
	}
	for _, off := range switches {
		keys := strings.Split(off.key, ".")
		if fmt.Sprint(mirror.At(settings, keys[:len(keys)-1]...)[keys[len(keys)-1]]) == off.value {
			return off.key
		}
	}
	if h.Name == "gemini" && namesOurHook(mirror.At(settings, "hooksConfig")["disabled"]) {
		return "hooksConfig.disabled"
	}
	return ""
}

// geminiTrusts follows Gemini CLI's rule: of the folders that it has an answer for, the deepest decides.
func (s Sight) geminiTrusts(dir string) bool {
	switch {
	case s.Variables["GEMINI_RESTRICTED_MODE"] == "true":
		return false
	case slices.Contains(s.Args, "--skip-trust"):
		return true
	case s.Variables["GEMINI_CLI_TRUST_WORKSPACE"] == "true", s.Variables["GEMINI_CLI_TRUST_WORKSPACE"] == "false":
		return s.Variables["GEMINI_CLI_TRUST_WORKSPACE"] == "true"
	case mirror.At(s.settings(dir+"/settings.json"), "security", "folderTrust")["enabled"] == false:
		return true
	}
	trusted := false
	deepest := ""
	for folder, answer := range s.settings(dir + "/trustedFolders.json") {
		covers := folder
		if answer == "TRUST_PARENT" {
			covers = filepath.Dir(folder)
		}
		if guard.Within(s.Dir, covers) && len(folder) > len(deepest) {
			deepest = folder
			trusted = answer != "DO_NOT_TRUST"
		}
	}
	return trusted
}
