package backends

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	// No child may be forked while a script is open for writing, or it cannot be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	mode := os.FileMode(0o600)
	if strings.HasPrefix(text, "#!") {
		mode = 0o700
	}
	if err := os.WriteFile(path, []byte(text), mode); err != nil {
		t.Fatal(err)
	}
	return path
}

// script writes a program that runs in a folder of its own.
func script(t *testing.T, body string) (path, dir string) {
	dir = t.TempDir()
	return write(t, filepath.Join(dir, "program"), "#!/bin/sh\ncd "+dir+"\n"+body+"\n"), dir
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// cacheOf returns a vault whose credentials are named a, b and so on.
func cacheOf(t *testing.T, o Options, specs ...string) *Cache {
	t.Helper()
	sources := map[string]Source{}
	for i, spec := range specs {
		source, err := Parse(spec, o)
		if err != nil {
			t.Fatal(err)
		}
		sources[string(rune('a'+i))] = source
	}
	v := &Cache{Scratch: t.TempDir()}
	v.Configure(sources)
	t.Cleanup(v.Close)
	return v
}

func gives(t *testing.T, v *Cache, name, want string) {
	t.Helper()
	if got, err := v.Get(t.Context(), name, nil); got != want || err != nil {
		t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
	}
}

// fails also checks that the error leaves out the word that these tests put in every secret.
func fails(t *testing.T, v *Cache, name, want string) {
	t.Helper()
	if got, err := v.Get(t.Context(), name, nil); got != "" || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("%s: got %q, %v; want an error with %q", name, got, err, want)
	}
}

var goodSources = map[string]backend{
	"store:a.b/c":                            stored("a.b/c"),
	"file:~/a/../b | .x":                     file("/home/u/b"),
	"cli/token":                              passEntry{"cli/token", false},
	"web/host:8443":                          passEntry{"web/host:8443", false},
	`entry | .["a:b"]`:                       passEntry{"entry", true},
	"pass:host:8443":                         passEntry{"host:8443", false},
	"systemd:api":                            unitCredential("api"),
	"keyring:service=a user='b c'":           attributes{"service": "a", "user": "b c"},
	"keyring:service=a,user=b":               attributes{"service": "a", "user": "b"},
	"keyring:service a user b=c":             attributes{"service": "a", "user": "b=c"},
	"keyring:tags=a,b":                       attributes{"tags": "a,b"},
	"op://V/An item/f":                       opRead{"read", "op://V/An item/f"},
	"op://V/I/f | .a | .b":                   opRead{"item", "get", "I", "--vault", "V", "--format", "json"},
	`command:rbw get 'a $b' "c d" e\ f * ''`: command{"rbw", "get", "a $b", "c d", "e f", "*", ""},
	"command:~/get ~root {{.x}}":             command{"/home/u/get", "~root", "{{.x}}"},
	`command:["sh", "-c", "a | b"] | .x`:     command{"sh", "-c", "a | b"},
}

var badSources = map[string]string{
	"keychain:s3cret":         "keyring:",
	"https://u:s3cret@host":   "unknown scheme",
	"store:":                  "names no secret",
	"store:s3cret value":      "name",
	"file:s3cret":             "absolute",
	"file:/a | ":              "jq",
	"file:/a | nosuch(1)":     "jq",
	"systemd:../a":            "not a path",
	"keyring:service":         "once",
	"keyring:a=1 a=2":         "once",
	"op://V/I":                "VAULT/ITEM/FIELD",
	"op://V/--help/f | .":     "flag",
	"bw:--help":               "flag",
	"command:./get":           "full path",
	"command:[]":              "program",
	"command:get $HOME":       "no shell",
	"command:get `s3cret`":    "no shell",
	"command:get; rm":         "no shell",
	"command:get >out":        "no shell",
	"command:sh -c 'a | b'":   "JSON list",
	"command:get {1..999999}": "no shell",
}

func TestParse(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	for spec, want := range goodSources {
		if got, err := Parse(spec, Options{}); err != nil || !reflect.DeepEqual(got.from, want) {
			t.Errorf("%s: got %#v, %v; want %#v", spec, got.from, err, want)
		}
	}
	for spec, want := range badSources {
		if _, err := Parse(spec, Options{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v; want an error with %q", spec, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for spec := range goodSources {
		f.Add(spec)
	}
	for spec := range badSources {
		f.Add(spec)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		first, err := Parse(spec, Options{})
		if err != nil {
			return
		}
		if second, _ := Parse(spec, Options{}); !reflect.DeepEqual(first, second) {
			t.Error("a reload would take it for a change")
		}
		for _, path := range append(Files(first), Programs(first)...) {
			if !filepath.IsAbs(path) {
				t.Errorf("%q cannot be guarded", path)
			}
		}
	})
}

func TestAnyArgumentsFitAList(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		want := append(command{"/bin/get"}, rapid.SliceOf(rapid.StringMatching(`[a |'"\\$\]\né]*`)).Draw(t, "arguments")...)
		list, _ := json.Marshal(want)
		if got, err := Parse("command:"+string(list)+" | .a", Options{}); err != nil || !reflect.DeepEqual(got.from, want) || got.jq != ".a" {
			t.Fatalf("got %#v, %v", got, err)
		}
	})
}

func TestFilter(t *testing.T) {
	source := "file:" + write(t, t.TempDir()+"/doc", "\ufeff"+`{"s": " s3cret\n", "n": 12345678901234567890, "l": [{"k": "<a>"}, {"k": "b"}], "e": ""}`+"\r\n") + " | "
	t.Setenv("OTHER", "s3cret")
	for jq, want := range map[string]string{".s": "s3cret", ".n": "12345678901234567890", ".l[0]": `{"k":"<a>"}`, ".l[].k": "<a>", `.l[] | select(.k == "b") | .k`: "b"} {
		gives(t, cacheOf(t, Options{}, source+jq), "a", want)
	}
	for jq, want := range map[string]string{".none": "nothing", "empty": "nothing", "env.OTHER": "nothing", ".e": "empty", ".s.x": "failed", "error(.s)": "failed"} {
		fails(t, cacheOf(t, Options{}, source+jq), "a", want)
	}
	fails(t, cacheOf(t, Options{}, "command:echo s3cret | .a"), "a", "not JSON")
}

func TestFiles(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir+"/env", "\ufeffA=\"one\" \r\nAB=two\r\nA=three\r\n")
	t.Setenv("C", "s3cret")
	t.Setenv("CLAW_WRAP_RUNTIME_DIR", dir)
	_, _ = os.Symlink(path, dir+"/link"), syscall.Mkfifo(dir+"/fifo", 0o600)
	v := cacheOf(t, Options{}, "env:A", "env:AB", "env:C", "file:"+dir+"/link", "file:"+dir+"/fifo")
	gives(t, v, "a", `"one" `)
	gives(t, v, "b", "two")
	fails(t, v, "c", "no line")
	fails(t, v, "e", "regular file")
	fails(t, cacheOf(t, Options{EnvFile: dir + "/link"}, "env:A"), "a", "symbolic link")
	for text, want := range map[string]string{strings.Repeat("s3cret", 11000): "64 KiB", "s3cret\x00": "NUL", "\n": "empty"} {
		write(t, path, text)
		fails(t, v, "d", want)
	}
	write(t, path, "A=s3cret\r\n")
	gives(t, v, "d", "A=s3cret")
	for _, mode := range []os.FileMode{0o604, 0o660} {
		_ = os.Chmod(path, mode)
		fails(t, v, "a", "chmod 600")
		fails(t, v, "d", "chmod 600")
	}
}
