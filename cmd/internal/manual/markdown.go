package manual

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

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
