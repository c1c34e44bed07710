package hosts

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"clawagent/internal/atomicfile"
)

func replace(path, text string) error { return atomicfile.Write(path, []byte(text)) }

// setUp gives a host a scratch home with files in its folder, and returns a folder with a claw-shim.
func setUp(t *testing.T, name string, files map[string]string) (Host, string) {
	t.Helper()
	h, err := Find(name)
	must(t, err)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
	if h.variable != "" {
		t.Setenv(h.variable, "")
	}
	programs := os.Getenv("HOME") + "/it's $my bin"
	must(t, replace(programs+"/claw-shim", "#!/bin/sh\necho \"$@\"\n"))
	must(t, os.Chmod(programs+"/claw-shim", 0o700))
	for name, text := range files {
		must(t, replace(filepath.Join(h.Dir(), name), text))
	}
	return h, programs
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contents(h Host) map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(h.Dir()), ".", func(name string, _ fs.DirEntry, _ error) error {
		if text, err := os.ReadFile(h.Dir() + "/" + name); err == nil {
			files[name] = string(text)
		}
		return nil
	})
	return files
}

const ownHooks = `{
    // mine
    "zeta": 12345678901234567890,
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint && echo <ok>"}]}]}
}
`

var usersFiles = map[string]map[string]string{
	"claude": {"settings.json": bom + strings.ReplaceAll(ownHooks, "\n", "\r\n")},
	"codex": {
		"hooks.json":  ownHooks,
		"config.toml": bom + "# mine\r\nmodel = \"m\"\r\n\r\n[hooks.state.\"other\"]\r\ntrusted_hash = \"x\"\r\n",
	},
	"openclaw": {"openclaw.json": `{"plugins": {"allow": ["mine"]}, "tools": {"exec": {"pathPrepend": ["/mine"]}, "web": {"fetch": {"useTrustedEnvProxy": true}}}}`},
	"cursor":   {"hooks.json": `{"version": 1, "hooks": {"beforeShellExecution": [{"command": "mine"}]}}`},
	"copilot":  {"hooks/mine.json": "{}"},
	"gemini":   {"settings.json": `{"theme": "dark"}`},
}

func TestInstallIsIdempotentAndUndone(t *testing.T) {
	for _, name := range Names() {
		for _, files := range []map[string]string{nil, usersFiles[name]} {
			h, programs := setUp(t, name, files)
			if h.Installed() || len(h.Check()) == 0 {
				t.Errorf("%s: hooks are found before any are installed", name)
			}
			_, err := h.Install("/moved", Options{AllowOutside: true})
			must(t, err)
			if problems := strings.Join(h.Check(), "\n"); !strings.Contains(problems, "/moved/claw-shim") {
				t.Errorf("%s: a dead path is reported as %q", name, problems)
			}
			for _, first := range []bool{true, false} {
				if changed, err := h.Install(programs, Options{}); err != nil || len(changed) > 0 != first {
					t.Errorf("%s: changed %v, %v", name, changed, err)
				}
			}
			if problems := h.Check(); !h.Installed() || len(problems) > 0 || strings.Contains(contents(h)[h.files[0]], "/moved") {
				t.Errorf("%s: %q in %v", name, problems, contents(h))
			}
			_, err = h.Uninstall()
			if must(t, err); !maps.Equal(contents(h), files) {
				t.Errorf("%s: left %q, want %q", name, contents(h), files)
			}
		}
	}
}

func TestHookCommandDeniesWithoutItsProgram(t *testing.T) {
	_, programs := setUp(t, "copilot", nil)
	entry, err := copilotHooks.entry("preToolUse", Options{shim: programs + "/claw-shim"})
	must(t, err)
	if out, _ := exec.Command("sh", "-c", entry["bash"].(string)).Output(); string(out) != "hook copilot --timeout 150s --event preToolUse\n" {
		t.Errorf("the shim was given %q", out)
	}
	must(t, os.RemoveAll(programs))
	cmd := exec.Command("sh", "-c", entry["bash"].(string))
	if _ = cmd.Run(); cmd.ProcessState.ExitCode() != 2 {
		t.Errorf("want status 2, got %v", cmd.ProcessState)
	}
}

func TestCheckFindsWhatFailsOpen(t *testing.T) {
	for _, c := range []struct{ host, file, old, new, want string }{
		{"claude", "settings.json", `"onFailure": "block",`, "", "lacks onFailure"},
		{"claude", "settings.json", `"timeout": 150`, `"timeout": 5`, "give up first"},
		{"claude", "settings.json", `"*"`, `"Bash"`, "no hook sees every PreToolUse"},
		{"claude", "settings.json", "{", `{"disableAllHooks": true,`, "turns all hooks off"},
		{"codex", "hooks.json", `"PreToolUse": [`, `"PreToolUse": [{"hooks": []},`, "not trusted"},
		{"codex", "config.toml", "trusted_hash", "enabled = false\ntrusted_hash", "not trusted"},
		{"codex", "config.toml", noLoginShell, "features.hooks = false", "turns all hooks off"},
		{"codex", "config.toml", noLoginShell, "allow_login_shell = true", "login shell"},
		{"cursor", "hooks.json", `"failClosed": true`, `"failClosed": false`, "lacks failClosed"},
		{"gemini", "settings.json", " || exit 2", "", "exit 2"},
		{"openclaw", "openclaw.json", `"enabled": true`, `"enabled": false`, "not enabled"},
		{"openclaw", "clawagent/index.js", "export", "", "not this version's"},
	} {
		h, programs := setUp(t, c.host, nil)
		_, err := h.Install(programs, Options{})
		must(t, err)
		must(t, replace(h.Dir()+"/"+c.file, strings.Replace(contents(h)[c.file], c.old, c.new, 1)))
		if problems := strings.Join(h.Check(), "\n"); !strings.Contains(problems, c.want) {
			t.Errorf("%+v: got %q", c, problems)
		}
	}
}

func TestBrokenSettingsAreLeftAlone(t *testing.T) {
	for _, c := range []struct{ host, file, text string }{
		{"claude", "settings.json", `{"env": {"KEY": s3cret}}`},
		{"claude", "settings.json", `[]`},
		{"claude", "settings.json", `{"hooks": {"PreToolUse": {}}}`},
		{"codex", "config.toml", "key = s3cret"},
		{"codex", "config.toml", "hooks = {state = {}}"},
		{"openclaw", "openclaw.json", `{"plugins": true}`},
	} {
		files := map[string]string{c.file: c.text}
		h, programs := setUp(t, c.host, files)
		if _, err := h.Install(programs, Options{}); err == nil || !strings.Contains(err.Error(), c.file) || strings.Contains(err.Error(), "s3cret") || !maps.Equal(contents(h), files) {
			t.Errorf("%+v: %v, and left %q", c, err, contents(h))
		}
	}
}

func TestLinkAndSharedGroupAreKept(t *testing.T) {
	h, programs := setUp(t, "claude", map[string]string{
		"../dotfiles/claude.json": `{"hooks": {"PreToolUse": [{"hooks": [{"command": "/old/claw-shim hook claude"}, {"command": "mine"}]}]}}`,
	})
	must(t, os.MkdirAll(h.Dir(), 0o700))
	must(t, os.Symlink("../dotfiles/claude.json", h.Dir()+"/settings.json"))
	_, err := h.Install(programs, Options{})
	must(t, err)
	if text, read := contents(h)["settings.json"], h.Read(); !strings.Contains(text, `"mine"`) || strings.Contains(text, "/old") || len(read) != 1 || filepath.Base(read[0]) != "claude.json" {
		t.Errorf("got %s, with %q to read", text, read)
	}
	if problems := h.Check(); len(problems) != 1 || !strings.Contains(problems[0], "is a link") {
		t.Errorf("the link is reported as %q", problems)
	}
}

func TestJSON5(t *testing.T) {
	const text, want = `{a: 'say "b:" \'c\'', /* d: */ 'e' : "f: 'g'", $h : [true]} // i: '`, `{"a": "say \"b:\" 'c'", /* d: */ "e" : "f: 'g'", "$h" : [true]} // i: '`
	if got := quoteJSON5(text); got != want {
		t.Errorf("got %s", got)
	}
}

// Whatever a file holds, Install either leaves it alone or settles at once on a good result.
func FuzzInstall(f *testing.F) {
	for i, name := range Names() {
		for file, text := range usersFiles[name] {
			f.Add(uint8(i), file == codexConfig, text)
		}
	}
	f.Add(uint8(2), false, "{plugins: {load: {paths: ['a', /* b */],},}, // c\n}")
	f.Fuzz(func(t *testing.T, index uint8, inTOML bool, text string) {
		h := all[int(index)%len(all)]
		files := map[string]string{h.files[0]: text}
		if inTOML {
			files = map[string]string{codexConfig: text}
		}
		h, programs := setUp(t, h.Name, files)
		if _, err := h.Install(programs, Options{}); err != nil {
			if !maps.Equal(contents(h), files) {
				t.Fatalf("%v, and yet it changed files", err)
			}
		} else if changed, err := h.Install(programs, Options{}); err != nil || len(changed) > 0 {
			t.Fatalf("changed %v again, %v", changed, err)
		} else if _, err := h.Uninstall(); err != nil {
			t.Fatal(err)
		}
	})
}
