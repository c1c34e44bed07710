package paths

import (
	"path"
	"strings"

	"clawagent/agent/gate/words"
)

// A list holds the ends of paths. Each covers a file, or a folder with all that
// is in it, in any folder: the user's, a project's or /etc.
type list string

func (l list) covers(name string) bool {
	name += "/"
	for entry := range strings.FieldsSeq(string(l)) {
		for from := 0; ; from++ {
			i := strings.Index(name[from:], entry)
			if i < 0 {
				break
			}
			from += i
			if (from == 0 || entry[0] != '/' && name[from-1] == '/') && name[from+len(entry)] == '/' {
				return true
			}
		}
	}
	return false
}

const (
	// hookSetUp is where the hosts' hooks and plugins are set up, or can be turned off.
	hookSetUp list = `.claude/settings.json .claude/settings.local.json .claude/hooks .claude/plugins
		/etc/claude-code .codex/hooks.json .codex/config.toml .codex/hooks .codex/plugins /etc/codex
		.cursor/hooks.json .cursor/hooks /etc/cursor .copilot/hooks .copilot/config.json .copilot/settings.json
		.copilot/installed-plugins .github/hooks .github/copilot/settings.json .github/copilot/settings.local.json
		.gemini/settings.json .gemini/hooks .gemini/extensions .gemini/trusted_hooks.json /etc/gemini-cli
		.openclaw/openclaw.json .openclaw/clawagent .openclaw/extensions .openclaw/plugins .openclaw/hooks
		/etc/openclaw`
	hostFolders words.List = `.claude .codex .cursor .copilot .gemini .openclaw`
	// hostData names the folders in hostFolders where agents do their daily work.
	hostData words.List = `workspace worktrees projects plans todos tasks tmp memory memories agent-memory
		session-state sessions logs media canvas`
	hostConfig  list = `.claude.json .mcp.json .vscode/mcp.json .github/copilot`
	hostSecrets list = `.claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json
		.openclaw/credentials .openclaw/.env auth-profiles.json`

	gitSettings list = `.gitconfig .config/git/config /etc/gitconfig`
	hookRunners list = `.husky .githooks .git-hooks .git-templates`

	// startUp holds what runs later, outside any session. The first list is relative to the home folder.
	startUpHome list = `/.bashrc /.bash_profile /.bash_login /.bash_logout /.bash_aliases /.bashrc.d /.profile
		/.zshrc /.zshenv /.zprofile /.zlogin /.zlogout /.kshrc /.cshrc /.tcshrc /.xprofile /.xinitrc /.xsession
		/.xsessionrc /.pam_environment /.oh-my-zsh/custom /.vimrc /.tmux.conf /.npmrc /.pip/pip.conf /.config/fish
		/.config/autostart /.config/systemd /.local/share/systemd /.config/environment.d /.config/pip
		/.config/nvim/init.lua /.config/nvim/init.vim /Library/LaunchAgents`
	startUp list = `.ssh/authorized_keys .ssh/authorized_keys2 .ssh/config .ssh/rc .ssh/environment sitecustomize.py
		usercustomize.py /etc /var/spool/cron /var/spool/at /usr/lib/systemd /lib/systemd`

	instructionFiles words.List = `agents.md agents.override.md claude.md claude.local.md gemini.md soul.md
		memory.md tools.md identity.md heartbeat.md boot.md skill.md copilot-instructions.md .cursorrules
		.windsurfrules .clinerules`
	instructionFolders list = `.github/instructions .github/prompts .github/agents .agents`

	secrets list = `.aws/credentials .aws/sso .netrc .git-credentials .pypirc .pgpass .vault-token
		.docker/config.json .kube/config .gnupg .password-store .config/gh/hosts.yml .config/gcloud .azure
		.cargo/credentials.toml .cargo/credentials .terraform.d/credentials.tfrc.json .local/share/keyrings
		/etc/shadow`
	secretFolders words.List = `.ssh .aws .kube .docker`
	secretNames   words.List = `id_rsa id_dsa id_ecdsa id_ed25519 credentials.json secrets.json secrets.yaml
		secrets.yml service-account.json .npmrc .envrc`
	secretEndings words.List = `.key .p12 .pfx .jks .keystore .env .tfstate .kdbx`
	samples       words.List = `example sample template dist defaults schema`
)

// hostFolder returns the part of a path below the innermost host folder, if that is not a place for daily work.
func hostFolder(name string) (below string, ok bool) {
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		if hostFolders.Has(part) || strings.HasPrefix(part, ".openclaw-") {
			next, _, _ := strings.Cut(rest, "/")
			below = rest
			ok = !hostData.Has(next) && !strings.HasPrefix(next, "workspace-")
		}
	}
	return below, ok
}

// inGit reports whether a path is one of those in a repository that name programs to run.
func inGit(name string) bool {
	i := strings.LastIndex(name, ".git/")
	if i < 0 {
		return false
	}
	inside := name[i+len(".git"):]
	if strings.HasPrefix(inside, "/refs/") || strings.HasPrefix(inside, "/logs/") ||
		name[i-1] != '/' && !strings.HasPrefix(inside, "/hooks/") {
		return false
	}
	return list("hooks config config.worktree commondir info/attributes").covers(inside) &&
		!strings.HasSuffix(inside, ".sample")
}

// IsSecret reports whether a path is a usual place for keys and passwords.
func IsSecret(name string) bool {
	dir, base := path.Split(name)
	switch {
	case samples.In(base) || strings.HasSuffix(base, ".pub"):
		return false
	case path.Base(dir) == ".ssh":
		return !words.List("known_hosts config authorized_keys").Has(base)
	case strings.HasSuffix(base, ".pem"):
		return words.List("key priv id_").In(base)
	case base == "environ":
		return strings.HasPrefix(dir, "/proc/")
	}
	return strings.HasPrefix(base, ".env.") || secretNames.Has(base) || secretEndings.Has(path.Ext(base)) ||
		secretFolders.Has(base) ||
		secrets.covers(name)
}

// IsInstructions reports whether agents take a file's text as their instructions.
func IsInstructions(name string) bool {
	base := strings.ToLower(path.Base(name))
	_, host := hostFolder(name)
	return instructionFiles.Has(base) || instructionFolders.covers(name) ||
		(path.Ext(base) == ".md" || path.Ext(base) == ".mdc") && (host || list("memory memories skills").covers(name))
}
