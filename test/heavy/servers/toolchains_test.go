//go:build heavy

package servers_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

const privateHome = "profiles: {default: {home: private, inherit: [toolchains], routes: [packages.example]}}\n"

var launchers = []string{"claw-run -- ", "claw-run -- firejail "}

// registry returns a world with a route to packages.example, which serves a library to whoever has the secret.
func registry(t *testing.T, programs ...string) *rig.World {
	w := newWorld(t, programs...)
	rig.Need(t, "firejail", "java")
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("X-Key") != rig.Secret:
			rw.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/lib-1.pom"):
			_, _ = io.WriteString(rw, "<project>"+model+library+"<packaging>pom</packaging></project>")
		case r.URL.Path == "/lib":
			_, _ = io.WriteString(rw, `{"name": "lib", "dist-tags": {"latest": "7.0.0"},
				"versions": {"7.0.0": {"name": "lib", "version": "7.0.0"}}}`)
		default:
			rw.WriteHeader(http.StatusNotFound)
		}
	})
	w.Config(`credentials: {token: {source: "file:~/secrets/token"}}` + "\n" + privateHome + u.Config("packages.example") +
		"  routes: [{host: packages.example, inject: {header: X-Key, value: '{{token}}'}}]\n")
	return w
}

const (
	model   = "<modelVersion>4.0.0</modelVersion>"
	library = "<groupId>acme</groupId><artifactId>lib</artifactId><version>1</version>"
)

func TestMavenUsesTheProxy(t *testing.T) {
	w := registry(t, "toolchains/bin/mvn")
	w.Write("pom.xml", "<project>"+model+"<parent>"+library+"<relativePath/></parent><artifactId>app</artifactId>"+
		"<repositories><repository><id>central</id><url>https://packages.example</url></repository></repositories></project>")
	for _, run := range launchers {
		w.Sh(run+rig.HeavyFile(t, "toolchains/bin/mvn")+` -B -Dmaven.repo.local=/tmp/m2 validate`).OK().
			Says("Downloaded from central", "BUILD SUCCESS")
	}
}

func TestGradleUsesTheProxy(t *testing.T) {
	w := registry(t, "toolchains/bin/gradle")
	w.Write("settings.gradle", "")
	w.Write("build.gradle", `repositories { maven { url = 'https://packages.example' } }
		configurations { used }
		dependencies { used 'acme:lib:1' }`)
	// Java takes the home folder from the user's account, and not from the test's HOME.
	w.Sh(`claw-run -- firejail gradle -g ~/.gradle --no-daemon -q dependencies`).OK().Says("acme:lib:1\n").Omits("FAILED")
}

func TestYarnUsesTheProxy(t *testing.T) {
	w := registry(t, "yarn/node_modules/.bin/yarn")
	w.Write("package.json", "{}")
	w.Write("yarn.lock", "")
	w.Write(".yarnrc.yml", "npmRegistryServer: https://packages.example\nenableTelemetry: false\n")
	for _, run := range launchers {
		w.Sh(run + rig.HeavyFile(t, "yarn/node_modules/.bin/yarn") + ` npm info lib --fields version`).OK().Says("7.0.0")
	}
}

// Each manager has a Node of its own, which is a script that says so.
func TestVersionManagersChooseAsOutside(t *testing.T) {
	for name, c := range map[string]struct{ install, choose, activate string }{
		"mise":       {".local/share/mise/installs/node/22.1.0", "mise use -g node@22.1.0", `eval "$(mise env -s bash)"`},
		"mise-shims": {".local/share/mise/installs/node/22.1.0", "mise use -g node@22.1.0; mise reshim", `eval "$(mise activate bash --shims)"`},
		"fnm":        {".local/share/fnm/node-versions/v22.1.0/installation", "fnm default 22", `eval "$(fnm env --shell bash)"`},
	} {
		t.Run(name, func(t *testing.T) {
			w := registry(t)
			w.Write("~/"+c.install+"/bin/node", "#!/bin/sh\necho managed\n")
			program, _, _ := strings.Cut(name, "-")
			w.Run("cp", rig.HeavyFile(t, "toolchains/bin/"+program), w.Path("~/.local/bin")).OK()
			w.Sh(c.choose).OK()
			for _, run := range launchers {
				w.Sh(c.activate + "; node; " + run + "sh -c node").OK().Prints("managed\nmanaged\n")
			}
		})
	}
}

func TestAToolThatUvInstalledRuns(t *testing.T) {
	w := registry(t)
	w.Run("cp", rig.HeavyFile(t, "toolchains/bin/uv"), w.Path("~/.local/bin")).OK()
	w.Sh(`uv init -q --package --python /usr/bin/python3 ~/greeter && uv tool install -q --offline ~/greeter`).OK()
	for _, run := range launchers {
		w.Sh(run+`sh -c 'greeter && uv venv -q --clear --offline && .venv/bin/python -V'`).OK().Says("Hello from greeter", "Python 3")
	}
}

func TestUvInstallsToolsBesideTheUsersOwn(t *testing.T) {
	w := registry(t)
	w.Run("cp", rig.HeavyFile(t, "toolchains/bin/uv"), w.Path("~/.local/bin")).OK()
	w.Sh(`for dir in ~/mine ~/old added; do uv init -q --package --python /usr/bin/python3 $dir; done
		uv tool install -q --offline ~/mine; uv tool install -q --offline ~/old`).OK()
	for _, run := range launchers {
		w.Sh(run+`sh -ec 'uv tool install --offline --force ./added; added; uv tool run --offline mine; uv tool list'`).OK().
			Says("Hello from added", "Hello from mine", "added v0", "old v0")
	}
	w.Sh(`uv tool uninstall -q old; uv tool list; claw-run -- sh -c 'uv tool list | tr a-z A-Z'`).OK().
		Says("ADDED V0").Omits("added", "old", "OLD")
}

func TestJujutsuCommitsAsTheUser(t *testing.T) {
	w := newWorld(t, "jujutsu/bin/jj")
	w.Write("~/.config/jj/config.toml", "[user]\nname = 'Ada'\nemail = 'ada@home.example'\n"+
		"[[--scope]]\n--when.repositories = ['~/project']\nuser.email = 'ada@work.example'\n")
	w.Sh(`rm probe; jj git init`).OK()
	for _, run := range launchers {
		w.Sh(run + `sh -ec 'jj new; jj commit -m work; jj log -Gr @- -T author'`).OK().Prints("Ada <ada@work.example>")
	}
}
