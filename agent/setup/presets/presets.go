// Package presets holds the built-in pieces of config, one YAML file each. Those in parts are shared by several.
package presets

import (
	"embed"
	"io/fs"
	"slices"
	"strings"
)

//go:embed *.yaml parts
var files embed.FS

// Names lists the presets in order.
func Names() []string {
	names, _ := fs.Glob(files, "*.yaml")
	for i := range names {
		names[i] = strings.TrimSuffix(names[i], ".yaml")
	}
	slices.Sort(names)
	return names
}

// Read returns the text of a preset or of parts/NAME, or "" if there is none.
func Read(name string) string {
	text, _ := files.ReadFile(name + ".yaml")
	return string(text)
}
