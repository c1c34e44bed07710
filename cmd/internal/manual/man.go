package manual

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

var roff = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, `"`, `\(dq`)

type page struct{ strings.Builder }

// text writes a line that roff will not take for a request.
func (p *page) text(line string) { p.WriteString(`\&` + roff.Replace(line) + "\n") }

func (p *page) request(name, argument string) {
	fmt.Fprintf(p, ".%s \"%s\"\n", name, roff.Replace(argument))
}

// prose writes help text, in which a paragraph that starts with a tab is an example.
func (p *page) prose(help string) {
	for paragraph := range strings.SplitSeq(strings.Trim(help, "\n"), "\n\n") {
		if paragraph == "" {
			continue
		}
		before, after := ".PP\n", ""
		if paragraph[0] == '\t' {
			before = ".IP\n.EX\n"
			after = ".EE\n"
		}
		p.WriteString(before)
		for line := range strings.SplitSeq(paragraph, "\n") {
			p.text(strings.TrimPrefix(line, "\t"))
		}
		p.WriteString(after)
	}
}

func (p *page) options(n *kong.Node) {
	entry := func(name, help string) {
		p.WriteString(".TP\n")
		p.request("B", name)
		p.text(help)
	}
	for _, argument := range n.Positional {
		entry(argument.Summary(), argument.Help)
	}
	for _, f := range n.Flags {
		if !f.Hidden {
			entry(f.String(), f.Help)
		}
	}
}

func man(app *kong.Node) string {
	var p page
	summary, rest, _ := strings.Cut(app.Help, ".")
	fmt.Fprintf(&p, ".TH %s 1 \"\" clawagent\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n",
		strings.ToUpper(app.Name), app.Name, roff.Replace(strings.ToLower(summary[:1])+summary[1:]))
	p.text(app.Name + app.Summary())
	p.request("SH", "DESCRIPTION")
	p.prose(summary + "." + rest + "\n\n" + app.Detail)
	p.request("SH", "OPTIONS")
	p.options(app)

	var titles []string
	groups := map[string][]*kong.Node{}
	for _, c := range app.Leaves(true) {
		title := cmp.Or(c.ClosestGroup(), &kong.Group{Title: "Other"}).Title
		groups[title] = append(groups[title], c)
		if !slices.Contains(titles, title) {
			titles = append(titles, title)
		}
	}
	for _, title := range titles {
		p.request("SH", "COMMANDS: "+strings.ToUpper(title))
		for _, c := range groups[title] {
			p.request("SS", app.Name+" "+strings.TrimSuffix(c.Summary(), " [flags]"))
			p.text(c.Help)
			p.options(c)
			p.prose(c.Detail)
		}
	}
	p.request("SH", "SEE ALSO")
	for _, other := range []string{"clawagent", "claw-run", "claw-shim"} {
		if other != app.Name {
			p.WriteString(".BR " + roff.Replace(other) + " (1),\n")
		}
	}
	p.text("and the manual in share/doc/clawagent under the install prefix.")
	return p.String()
}
