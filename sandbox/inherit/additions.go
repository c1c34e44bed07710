package inherit

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"
	"clawagent/sandbox/mount"
)

// additions gives each package manager a place for the global tools that a session installs, where its usual one
// is read-only. That place is in the session's own home, and last on PATH, so that it replaces none of the user's programs.
func (s *Set) additions() {
	own := userdir.Home() + "/.own-tools"
	path := filepath.SplitList(os.Getenv("PATH"))
	// redirect sets a variable if the program is installed, and cannot write to what that names or to its default.
	redirect := func(program, variable, usual, instead string) bool {
		if _, err := exec.LookPath(program); err != nil || s.canWrite(place(variable, usual)) {
			return false
		}
		s.Env[variable] = instead
		return true
	}
	userBin := place("XDG_BIN_HOME", "~/.local/bin")
	goPath, _, _ := strings.Cut(place("GOPATH", "~/go"), ":")
	bun := place("BUN_INSTALL", "~/.bun")
	redirect("uv", "UV_TOOL_BIN_DIR", userBin, own+"/bin")
	redirect("uv", "UV_PYTHON_BIN_DIR", userBin, own+"/bin")
	redirect("pipx", "PIPX_BIN_DIR", "~/.local/bin", own+"/bin")
	redirect("go", "GOBIN", goPath+"/bin", own+"/bin")
	redirect("cargo", "CARGO_INSTALL_ROOT", place("CARGO_HOME", "~/.cargo")+"/bin", own)
	redirect("bun", "BUN_INSTALL_BIN", bun+"/bin", own+"/bin")
	redirect("bun", "BUN_INSTALL_GLOBAL_DIR", bun+"/install/global", own+"/bun")
	const system = "/usr" // stands for a default that is the system's, or not on PATH
	if redirect("pnpm", "PNPM_HOME", system, own) {
		path = append(path, own) // before version 11, its programs lie there and not in bin
	}
	if former := os.Getenv("GEM_HOME"); redirect("gem", "GEM_HOME", system, own) && former != "" {
		s.Env["GEM_PATH"] = cmp.Or(os.Getenv("GEM_PATH"), former+":") // the colon keeps Ruby's own
	}
	base := place("PYTHONUSERBASE", "~/.local")
	if redirect("python3", "PYTHONUSERBASE", base+"/lib", own) || redirect("python3", "PYTHONUSERBASE", base+"/bin", own) {
		for _, site := range glob(base, "lib/python*/site-packages") {
			s.Files[guard.Move(site, base, own)+"/inherited.pth"] = fmt.Sprintf("import site; site.addsitedir(%q)\n", site)
		}
	}
	s.npmAdditions(own)
	if !slices.Contains(path, own+"/bin") {
		s.Env["PATH"] = strings.Join(append(path, own+"/bin"), ":")
	}
}

// npmAdditions sets the prefix in npm's global settings. nvm refuses to work if a variable or ~/.npmrc does.
func (s *Set) npmAdditions(own string) {
	if _, err := exec.LookPath("npm"); err != nil {
		return
	}
	for _, name := range []string{"npm_config_prefix", "NPM_CONFIG_PREFIX"} {
		if dir := os.Getenv(name); dir != "" && !s.canWrite(dir+"/bin") {
			s.Env[name] = ""
		}
	}
	const file = mount.PrivateDir + "/global-npmrc"
	global, _ := npmSettings(s.globalNpmrc(), new(cleaner))
	s.Files[file] = "prefix=" + own + "\n" + global
	s.Env["npm_config_globalconfig"] = file
	s.Env["NPM_CONFIG_GLOBALCONFIG"] = ""
}

// canWrite reports whether a session can make files in a folder, be it the host's or its own.
func (s *Set) canWrite(dir string) bool {
	showsPart := func(path string) bool { return path == guard.Real(dir)+"/bin" || path == guard.Real(dir)+"/global" }
	return s.isOpen(guard.Real(dir)) || !s.isOutOfReach(dir) && !s.isShown(guard.Real(dir)) && !slices.ContainsFunc(s.Read, showsPart)
}
