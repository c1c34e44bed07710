package hosts

import (
	"maps"
	"slices"

	"clawagent/agent/setup/hosts/mirror"
	"clawagent/sandbox/guard"
)

// belongings lists what follows the user into a host's folder in a profile. Logins, transcripts and
// history are not named here, and so are never copied.
type belongings struct {
	settings []string // mirrored key by key; patterns
	files    []string // mirrored file by file; patterns
	private  []string // closed even to a link from one of the others
	hooks    hookFile
}

// sharedSkills is where several hosts look for skills, in the home folder.
const sharedSkills = ".agents/skills"

var belongingsOf = map[string]belongings{
	"claude": {
		settings: []string{"settings.json", "plugins/installed_plugins.json", "plugins/known_marketplaces.json"},
		files: []string{
			"*.md", "keybindings.json", "rules", "skills", "agents", "commands", "hooks", "output-styles", "themes",
			"plugins/cache", "plugins/marketplaces",
		},
		private: []string{"projects", "history.jsonl", "file-history", "shell-snapshots", "backups", "debug"},
		hooks:   claudeHooks,
	},
	"codex": {
		settings: []string{codexConfig, "*.config.toml", "hooks.json"},
		files:    []string{"*.md", "prompts", "skills", "rules", "agents", "hooks", "plugins/cache"},
		private:  []string{"sessions", "archived_sessions", "history.jsonl", "shell_snapshots", "log"},
		hooks:    codexHooks,
	},
	"cursor": {
		settings: []string{"hooks.json", "mcp.json", "cli-config.json"},
		files:    []string{"rules", "skills", "agents", "commands", "hooks"},
		private:  []string{"chats", "projects"},
		hooks:    cursorHooks,
	},
	"copilot": {
		settings: []string{"settings.json", "mcp-config.json", "lsp-config.json", "hooks/*.json"},
		files:    []string{"*.md", "instructions", "skills", "agents", "installed-plugins"},
		private:  []string{"config.json", "session-state", "mcp-oauth-config", "logs"},
		hooks:    copilotHooks,
	},
	"gemini": {
		settings: []string{"settings.json", "trustedFolders.json"},
		files:    []string{"*.md", "keybindings.json", "skills", "agents", "commands", "hooks", "policies", "extensions"},
		private:  []string{"tmp", "history", "google_accounts.json"},
		hooks:    geminiHooks,
	},
}

// claudeState is Claude Code's file of state, which also has the user's MCP servers.
const claudeState = ".claude.json"

var (
	claudeStateKeys = []string{"mcpServers", "projects", "theme", "editorMode", "hasCompletedOnboarding"}
	claudeProject   = []string{
		"mcpServers", "hasTrustDialogAccepted", "enabledMcpjsonServers", "disabledMcpjsonServers", "disabledMcpServers",
	}
)

// pick returns what narrows a settings file, by its name in the project's home, to what a workspace needs.
func pick(name, workspace string) func(now, last mirror.Object) {
	// The profile keeps knowing of a project that it has been used in.
	own := func(now, last mirror.Object) {
		maps.DeleteFunc(now, func(dir string, _ any) bool {
			return last[dir] == nil && !guard.Within(workspace, dir) && !guard.Within(dir, workspace)
		})
	}
	switch name {
	case claudeState:
		return func(now, last mirror.Object) {
			keepOnly(now, claudeStateKeys)
			own(mirror.At(now, "projects"), mirror.At(last, "projects"))
			for dir := range mirror.At(now, "projects") {
				keepOnly(mirror.At(now, "projects", dir), claudeProject)
			}
		}
	case ".codex/" + codexConfig:
		return func(now, last mirror.Object) { own(mirror.At(now, "projects"), mirror.At(last, "projects")) }
	case ".gemini/trustedFolders.json":
		return own
	case ".cursor/cli-config.json":
		return func(now, _ mirror.Object) { delete(now, "authInfo") }
	}
	return nil
}

func keepOnly(o mirror.Object, keys []string) {
	maps.DeleteFunc(o, func(key string, _ any) bool { return !slices.Contains(keys, key) })
}
