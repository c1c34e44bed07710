// Package contrib holds the files that clawagent carries inside itself.
package contrib

import "embed"

//go:embed completions systemd/clawagent.service systemd/clawagent.socket
var files embed.FS

// Read returns a file's text, or "" if there is no such file.
func Read(path string) string {
	text, _ := files.ReadFile(path)
	return string(text)
}
