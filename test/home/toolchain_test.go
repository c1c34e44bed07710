package home_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// A layout is how a manager puts a toolchain into the home. The program reads data, and login lies beside them.
var layouts = []struct{ name, path, program, data, login string }{
	{"nvm", ".nvm/versions/node/v22/bin", "", ".nvm/versions/node/v22/lib/data", ".nvm/versions/node/v22/etc/npmrc"},
	{"fnm", ".local/share/fnm/aliases/default/bin", "", ".local/share/fnm/node-versions/v22/data", ""},
	{"volta", ".volta/bin", "", ".volta/tools/image/data", ".volta/hooks.json"},
	{"mise", ".local/share/mise/shims", "", ".local/share/mise/installs/node/data", ".config/mise/config.toml"},
	{"asdf", ".asdf/shims", "", ".asdf/installs/node/data", ""},
	{"pyenv", ".pyenv/shims", "", ".pyenv/versions/3.13/data", ""},
	{"rustup", ".cargo/bin", "", ".rustup/toolchains/stable/data", ".cargo/credentials.toml"},
	{"bun", ".bun/bin", "", ".bun/install/global/data", ""},
	{"sdkman", ".sdkman/candidates/java/current/bin", "", ".sdkman/candidates/java/data", ""},
	{"go", "sdk/go1.26/bin", "", "sdk/go1.26/pkg/tool/data", ""},
	{"uv", ".local/bin", ".local/share/uv/tools/uv/bin", ".local/share/uv/python/data", ".local/share/uv/credentials/c"},
	{"brew", ".linuxbrew/bin", ".linuxbrew/Cellar/brew/1/bin", ".linuxbrew/opt/data", ".linuxbrew/var/login"},
}

func TestToolchainsFollowThePath(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		path, script, want := "PATH=$PATH", "", ""
		for _, l := range layouts {
			program := "#!/bin/sh\ncat ~/" + l.data + "\n"
			if l.program == "" {
				w.Write("~/"+l.path+"/"+l.name, program)
			} else {
				w.Mkdir("~/" + l.path)
				w.Run("ln", "-s", w.Write("~/"+l.program+"/"+l.name, program), w.Path("~/"+l.path)).OK()
			}
			w.Write("~/"+l.data, l.name+"\n")
			if l.login != "" {
				w.Write("~/"+l.login, "[env]\n_authToken = '"+marker+"'\n")
			}
			path = strings.Replace(path, "=", "=~/"+l.path+":", 1)
			script += fmt.Sprintf("%s; touch ~/%s 2>/dev/null && echo wrote\n", l.name, l.data)
			want += l.name + "\n"
		}
		inside(w, path, run, script+"! grep -rs "+marker+" ~").OK().Prints(want)
	})
}

func TestRealToolchainsInTheHome(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		rig.Need(w.T, "npm", "python3")
		w.Sh(`python3 -m venv --without-pip ~/tools/env && echo 'print("mine")' >$(echo ~/tools/env/lib/*/site-packages)/mine.py
			mkdir -p lib && echo '{"name": "lib", "version": "1.0.0"}' >lib/package.json && npm pack -s ./lib`).OK()
		const path = "PATH=~/tools/env/bin:$PATH"
		inside(w, path, run, `python3 -m mine; npm install -s --offline ./lib-1.0.0.tgz; ls node_modules`).OK().Prints("mine\nlib\n")
		inside(w, path, run, `test -d ~/.npm/_cacache`).OK()
	})
}

func TestRegistriesFollowWithoutTheirLogins(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		rig.Need(w.T, "npm")
		w.Write("~/.npmrc", "\uFEFFregistry=https://npm.example/\r\n//npm.example/:_authToken="+marker+"\r\n")
		w.Write("~/.config/pip/pip.conf", "[global]\nindex-url = https://me:"+marker+"@pip.example/simple\n")
		w.Write("~/.cargo/config.toml", "[registries.corp]\nindex = 'sparse+https://cargo.example/'\ntoken = '"+marker+"'\n")
		w.Write("~/.config/go/env", "GOPRIVATE=go.example\n")
		inside(w, "export GOPROXY=https://me:"+marker+"@goproxy.example", run,
			`npm config get registry; cat ~/.npmrc ~/.config/pip/pip.conf ~/.cargo/config.toml ~/.config/go/env; env`).OK().
			Says("https://npm.example/\n", "https://pip.example/simple", "cargo.example", "GOPRIVATE=go.example",
				"GOPROXY=https://goproxy.example", "used without its login").Omits(marker)
	})
}

func TestNpmsGlobalRegistryFollows(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		rig.Need(w.T, "npm")
		w.Write("~/.npmrc", "prefix=${HOME}/.npm-global\n")
		w.Write("~/.npm-global/etc/npmrc", "registry=https://npm.example/\n")
		inside(w, "", run, `npm config get registry`).OK().Prints("https://npm.example/\n")
	})
}

const fetchInJava = `class Fetch { public static void main(String[] a) throws Exception {
	new java.net.URL(a[0]).openStream().transferTo(System.out); } }`

func TestJavaAndWgetUseTheProxy(t *testing.T) {
	eachLauncher(t, func(w *rig.World, run string) {
		rig.Need(w.T, "java", "wget")
		u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
			fmt.Fprintln(rw, r.Host, r.Header.Get("X-Key") == rig.Secret)
		})
		w.Config(`credentials: {token: {source: "file:~/secrets/token"}}` + "\n" + u.Config("api.example") +
			"  routes: [{host: api.example, inject: {header: X-Key, value: '{{token}}'}}]\n" +
			profile + "    routes: [api.example]\n")
		w.Write("Fetch.java", fetchInJava)
		own := rig.NewAuthority(w.T, 1e12).CertPEM
		const variables = `export HTTPS_PROXY=http://127.0.0.1:1 npm_config_proxy=http://127.0.0.1:1 \
			GIT_CONFIG_PARAMETERS="'http.proxy'='own.example'" \
			JAVA_TOOL_OPTIONS="-Xmx99m -Dhttps.proxyHost=own.example" NODE_EXTRA_CA_CERTS=`
		inside(w, variables+w.Write("~/own.pem", own), run,
			`java Fetch.java https://api.example/; wget -qO- https://api.example/; env; cat $NODE_EXTRA_CA_CERTS`).OK().
			Says("api.example true\napi.example true\n", "-Xmx99m", own, "upstream_proxy").Omits("own.example", "127.0.0.1:1\n")
	})
}
