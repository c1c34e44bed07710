package inherit

import (
	"os"
	"path/filepath"

	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"
)

// A manager installs toolchains in a folder of its own.
type manager struct {
	root    string
	program string   // finding this on PATH is reason enough to show it
	parts   []string // patterns for what to show of root
	tools   []string // folders in root that it must be able to lock, and to add to
	beside  []string // other paths that it reads
}

// managers lists only the parts that hold programs. Logins lie beside them, and so
// do caches, which the session then makes anew in its own home.
func managers() []manager {
	home, data := userdir.Home(), userdir.Data()
	return []manager{
		{root: place("NVM_DIR", "~/.nvm"), parts: []string{"versions", "alias", "*.sh", "nvm-exec", "bash_completion"}},
		{root: place("FNM_DIR", data+"/fnm"), program: "fnm", parts: []string{"node-versions", "aliases"}},
		{root: home + "/.fnm", program: "fnm", parts: []string{"node-versions", "aliases"}},
		{root: place("VOLTA_HOME", "~/.volta"), parts: []string{"bin", "tools", "layout.v*"}},
		{root: place("PNPM_HOME", data+"/pnpm"), parts: []string{"global", "nodejs", ".tools"}},
		{root: place("BUN_INSTALL", "~/.bun"), parts: []string{"bin", "install/global"}},
		{root: place("PYENV_ROOT", "~/.pyenv"), program: "pyenv", parts: shimmed},
		{root: place("RBENV_ROOT", "~/.rbenv"), program: "rbenv", parts: shimmed},
		{root: place("NODENV_ROOT", "~/.nodenv"), program: "nodenv", parts: shimmed},
		{root: place("GOENV_ROOT", "~/.goenv"), program: "goenv", parts: shimmed},
		{root: data + "/uv", program: "uv", tools: []string{"python", "tools"}},
		{root: place("UV_PYTHON_INSTALL_DIR", data+"/uv/python"), program: "uv", tools: []string{"."}},
		{root: place("PIPX_HOME", data+"/pipx"), parts: []string{"shared"}, tools: []string{"venvs"}},
		{root: home + "/.local/pipx", parts: []string{"shared"}, tools: []string{"venvs"}},
		{root: place("RUSTUP_HOME", "~/.rustup"), program: "rustup", parts: []string{"toolchains", "settings.toml"}},
		{root: place("CARGO_HOME", "~/.cargo"), parts: []string{"bin", "env"}},
		{root: home + "/sdk", program: "go", parts: []string{"go1*", "gotip"}},
		{root: place("SDKMAN_DIR", "~/.sdkman"), parts: []string{"candidates", "bin", "src", "libexec", "etc"}},
		{
			root: place("ASDF_DATA_DIR", "~/.asdf"), program: "asdf",
			parts:  []string{"installs", "shims", "plugins", "bin", "lib", "asdf.*", "defaults", "version.txt"},
			beside: []string{home + "/.asdfrc", home + "/.tool-versions"},
		},
		{
			root: place("MISE_DATA_DIR", data+"/mise"), program: "mise",
			parts:  []string{"installs", "shims", "plugins", "bin"},
			beside: []string{userdir.State() + "/mise/trusted-configs", home + "/.tool-versions"},
		},
	}
}

// shimmed are the parts of pyenv and its relatives.
var shimmed = []string{"bin", "libexec", "shims", "versions", "version", "plugins", "completions", "*env.d"}

func (s *Set) showManager(m manager) {
	for _, name := range m.tools {
		dir := filepath.Join(m.root, name)
		s.Mixed = append(s.Mixed, guard.Real(dir))
		for _, path := range glob(dir, "[^.]*") {
			s.show(path)
		}
	}
	for _, pattern := range m.parts {
		for _, path := range glob(m.root, pattern) {
			s.show(path)
		}
	}
	for _, path := range m.beside {
		s.show(path)
	}
	for _, prefix := range []string{"versions/node/*", "node-versions/*/installation", "installs/node*/*", "tools/image/node/*"} {
		for _, dir := range glob(m.root, prefix) {
			s.coverLogins(dir)
		}
	}
}

// versionFiles choose a toolchain's version for the folder that holds them, and for all below it.
var versionFiles = []string{
	".tool-versions", ".nvmrc", ".node-version", ".python-version", ".ruby-version", ".go-version", ".java-version",
	".sdkmanrc", "rust-toolchain", "rust-toolchain.toml",
}

// versionChoices brings in the choices that are made above the workspace, or the manager would take its default.
func (s *Set) versionChoices() {
	mise := glob(place("MISE_CONFIG_DIR", userdir.Config()+"/mise"), "*.toml")
	mise = append(mise, glob(place("MISE_CONFIG_DIR", userdir.Config()+"/mise"), "conf.d/*.toml")...)
	for dir := filepath.Dir(s.Workspace); len(dir) > 1; dir = filepath.Dir(dir) {
		for _, name := range versionFiles {
			// A link could be the work of a session that had this folder as its workspace.
			path := filepath.Join(dir, name)
			if info, err := os.Lstat(path); err == nil && (info.Mode().IsRegular() || dir == guard.Real(userdir.Home())) {
				s.show(path)
			}
		}
		mise = append(mise, dir+"/mise.toml", dir+"/.mise.toml")
	}
	for _, path := range mise { // its env table is where people keep tokens
		s.copySettings(path, path, tomlKeeping("tools", "alias", "tool_alias", "plugins", "settings"))
	}
}

// cacheVariables move a cache, or a folder with one, out of the home.
var cacheVariables = []string{
	"XDG_CACHE_HOME", "XDG_STATE_HOME", "CARGO_HOME", "CARGO_TARGET_DIR", "GOPATH", "GOCACHE", "GOMODCACHE",
	"GOTMPDIR", "npm_config_cache", "NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER", "PIP_CACHE_DIR", "UV_CACHE_DIR", "UV_TOOL_DIR",
	"GRADLE_USER_HOME", "BUN_INSTALL_CACHE_DIR", "MISE_CACHE_DIR", "CCACHE_DIR",
}

// keepCachesInHome unsets the variables that name a place where the session cannot write.
func (s *Set) keepCachesInHome() {
	for _, name := range cacheVariables {
		if s.isOutOfReach(os.Getenv(name)) {
			s.Env[name] = ""
		}
	}
}

func (h Host) isOutOfReach(dir string) bool {
	return filepath.IsAbs(dir) && !h.isOpen(guard.Real(dir)) && !guard.Within(dir, "/tmp") &&
		!guard.WithinAny(dir, []string{filepath.Clean(userdir.Home()), guard.Real(userdir.Home())})
}
