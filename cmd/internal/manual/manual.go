// Package manual derives completions, a man page and docs/commands.md from a
// program's command line, so that none can fall behind it.
package manual

import (
	"fmt"

	"github.com/alecthomas/kong"
)

// Answer serves --complete, --man and --markdown, which the completion scripts and the
// Makefile pass, and reports whether args was one of them.
func Answer(app *kong.Application, args []string, values Values) bool {
	switch {
	case len(args) > 1 && args[0] == "--complete":
		for _, line := range complete(app.Node, args[1:len(args)-1], args[len(args)-1], values) {
			fmt.Println(line)
		}
	case len(args) == 1 && args[0] == "--man":
		fmt.Print(man(app.Node))
	case len(args) == 1 && args[0] == "--markdown":
		fmt.Print(markdown(app.Node))
	default:
		return false
	}
	return true
}
