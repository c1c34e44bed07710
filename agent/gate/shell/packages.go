package shell

import (
	"strings"

	"clawagent/agent/gate"
	"clawagent/agent/gate/paths"
	"clawagent/agent/gate/words"
)

const (
	managers words.List = "npm pnpm yarn bun deno pip pipx uv poetry pdm conda mamba micromamba cargo gem bundle go composer apt apt-get dnf yum apk brew snap dotnet twine clawhub"
	runners  words.List = "npx pnpx bunx uvx"
	// packageOptions take a value that is no package.
	packageOptions words.List = "-r -e -c -i -t -w -C -F --requirement --editable --index-url --extra-index-url --registry --prefix --target --filter --workspace --features --python --path --group --version"
)

// PackageName cuts the version and extras from a package's name.
func PackageName(spec string) string {
	if i := strings.IndexAny(spec[min(1, len(spec)):], "@=<>[~!"); i >= 0 {
		spec = spec[:i+1]
	}
	return strings.ToLower(spec)
}

// packages follows package managers.
func (r *Reader) packages(name string, args []string, in string) (string, bool) {
	name = strings.TrimRight(name, "0123456789.")
	if !managers.Has(name) && !runners.Has(name) {
		return "", false
	}
	c := leading(name, args, packageOptions+" -p --package --from --with --call")
	for words.List("pip tool global workspace").Has(c.operand(0)) && !runners.Has(name) {
		c = leading(name, c.from(1), packageOptions)
	}
	if words.List("install i add get require view info search").Has(c.operand(0)) {
		r.tell(args)
	}
	switch verb := c.operand(0); {
	case runners.Has(name):
		return r.runPackage(c, in), true
	case words.List("dlx x exec").Has(verb),
		verb == "run" && (name == "pipx" || name == "uv" || name == "go" && strings.Contains(c.operand(1), "@")):
		return r.runPackage(leading(name, c.from(1), "-p -c --package --spec --from --call"), in), true
	case words.List("install i add get require").Has(verb):
		c = split(name, c.from(1), packageOptions)
		for _, spec := range c.operands {
			r.install(spec, false)
		}
		for _, index := range c.values("-i --index-url --extra-index-url --registry") {
			r.exchange([]string{index}, "", false)
		}
		return computed, true
	case words.List("publish upload push").Has(verb) && !split(name, args, "").rehearses():
		return r.exchange([]string{"the package registry"}, strings.Join(args, "\n"), false), true
	case verb == "unpublish", verb == "yank":
		r.add(gate.Destructive, "withdraws a published package")
	case words.List("uninstall remove purge").Has(verb) && ownPrograms.HasAny(c.operands):
		r.add(gate.Self, "removes clawagent; only the user may, in a terminal outside the session")
	case name == "npm" && verb == "pkg":
		for _, setting := range c.from(2) {
			_, script, _ := strings.Cut(setting, "install=")
			r.maybe(script, "")
		}
	}
	return "", false
}

func (r *Reader) install(spec string, runs bool) {
	name := PackageName(spec)
	if name == "" || strings.ContainsAny(name[:1], "./~") ||
		runs && r.Map.Exists(r.resolve("node_modules/.bin/"+name)) {
		return
	}
	r.steps++
	if strings.Contains(spec, "://") {
		r.exchange([]string{spec}, "", true)
	}
	r.add(gate.Install, "installs or runs the package %s", name)
	r.Packages = append(r.Packages, Use{r.subject, name, runs})
}

func (r *Reader) runPackage(c command, in string) string {
	specs := c.values("-p --package --from --spec --with")
	if len(specs) == 0 {
		specs = []string{c.operand(0)}
	}
	for _, spec := range specs {
		r.install(spec, true)
	}
	for _, line := range c.values("-c --call") {
		r.maybe(line, in)
	}
	if len(c.operands) == 0 {
		return computed
	}
	r.touch(c.operand(0), paths.Name)
	name := PackageName(c.operand(0))
	return r.run(append([]string{name[strings.LastIndex(name, "/")+1:]}, c.from(1)...), in)
}
