// Package manual derives completions, a man page and docs/commands.md from a
// program's command line, so that none can fall behind it.
package manual

import (
	"fmt"
	"strings"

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

// markdown returns a program's part of docs/commands.md.
func markdown(app *kong.Node) string {
	var text strings.Builder
	describe := func(level, name string, n *kong.Node) {
		summary, _, _ := strings.Cut(n.Help, "\n")
		fmt.Fprintf(&text, "\n%s %s\n\n%s\n", level, name, summary)
		var rows []string
		row := func(name, help string) {
			rows = append(rows, fmt.Sprintf("- `%s`: %s\n", name, help))
		}
		for _, argument := range n.Positional {
			row(argument.Summary(), argument.Help)
		}
		for _, f := range n.Flags {
			if !f.Hidden && f.Name != "help" {
				row(f.String(), f.Help)
			}
		}
		if rows != nil {
			text.WriteString("\n" + strings.Join(rows, ""))
		}
	}
	describe("##", app.Name, app)
	for _, c := range app.Leaves(true) {
		describe("###", app.Name+" "+c.Path(), c)
	}
	return text.String()
}
