package doctor

import (
	"os/exec"
	"slices"

	"clawagent/internal/logins"
	"clawagent/internal/userdir"
	"clawagent/proto"
	"clawagent/sandbox/guard"
)

// toolchains are the programs that doctor runs in a sandbox, where PATH finds them in the home.
var toolchains = []string{
	"node", "npm", "pnpm", "yarn", "bun", "deno", "python3", "uv", "go", "rustc", "cargo", "java", "ruby",
}

// workQuestions try a day's work in a sandbox, and look for the logins that it must not have.
func (d *doctor) workQuestions() (all []question) {
	profile := d.config.Profiles[d.Profile]
	// A profile that does not ask to inherit something is not broken for lacking it.
	lacks := func(what, it, message, inherit string) question {
		if slices.Contains(profile.Inherit, inherit) {
			return question{what, it, Failure, message, "run it in a session, where claw-run says what is missing"}
		}
		return question{what, it, Warning, message, "add " + inherit + " to profiles." + d.Profile + ".inherit"}
	}
	if exec.Command("git", "var", "GIT_AUTHOR_IDENT").Run() == nil && !slices.Contains(profile.Tools, "git") {
		all = append(all, lacks("commit", "", "git cannot commit in it", proto.InheritGit))
	}
	for _, name := range toolchains {
		path, err := exec.LookPath(name)
		if err == nil && guard.Within(path, userdir.Home()) && !slices.Contains(profile.Tools, name) {
			message := userdir.Abbreviate(path) + " is on PATH, but does not run in it"
			all = append(all, lacks("toolchain", path, message, proto.InheritToolchains))
		}
	}
	for _, path := range logins.Find() {
		cure := "add " + quote(path) + " to profiles." + d.Profile + ".hide"
		if profile.Home != proto.HomePrivate && len(d.Launcher) == 0 {
			cure = "remove `home: shared` from profiles." + d.Profile
		}
		all = append(all, question{"login", path, Failure, "it can read your login in " + path, cure})
	}
	return all
}
