// Package userdir finds the user's home and XDG folders.
package userdir

import (
	"os"
	"path/filepath"
	"strings"
)

// Home returns the user's home folder.
func Home() string { return os.Getenv("HOME") }

// Expand replaces a leading ~ with the home folder.
func Expand(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return Home() + path[1:]
	}
	return path
}

// Abbreviate is the reverse of Expand.
func Abbreviate(path string) string {
	if rest, ok := strings.CutPrefix(path, filepath.Clean(Home())+"/"); ok {
		return "~/" + rest
	}
	return path
}

// An Env looks up variables, in this process or in another such as the user's systemd.
type Env func(name string) string

// Config returns the folder of the user's settings.
func (env Env) Config() string { return env.folder("XDG_CONFIG_HOME", ".config") }

// The specification says to ignore a relative path.
func (env Env) folder(variable, inHome string) string {
	if dir := env(variable); filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(env("HOME"), inHome)
}

// Config returns the folder of the user's settings.
func Config() string { return Env(os.Getenv).Config() }

// Data returns the folder of the user's data.
func Data() string { return Env(os.Getenv).folder("XDG_DATA_HOME", ".local/share") }

// State returns the folder of the user's logs and history.
func State() string { return Env(os.Getenv).folder("XDG_STATE_HOME", ".local/state") }
