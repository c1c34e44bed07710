package shell

import (
	"path"
	"slices"
	"strings"

	"clawagent/agent/gate"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// maxLoop is how many of a loop's items are followed one by one. The rest are followed as one.
const maxLoop = 64

// Each method here takes what a part of a script reads, and returns what it writes.

func (r *Reader) file(f *syntax.File, in string) string {
	return r.nested(func() string { return r.stmts(f.Stmts, in) })
}

func (r *Reader) nested(read func() string) string {
	if r.depth == maxDepth {
		r.steps += maxSteps
		return computed
	}
	r.depth++
	defer func(subject string) {
		r.depth--
		r.subject = subject
	}(r.subject)
	return read()
}

func (r *Reader) stmts(list []*syntax.Stmt, in string) string {
	var out strings.Builder
	for _, s := range list {
		out.WriteString(r.stmt(s, in))
	}
	return out.String()
}

func (r *Reader) stmt(s *syntax.Stmt, in string) string {
	r.steps++
	if r.spent() || s == nil {
		return ""
	}
	var outputs []*syntax.Redirect
	for _, redirect := range s.Redirs {
		switch redirect.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			in = r.heredoc(redirect, in)
		case syntax.WordHdoc:
			in = r.expand(in, redirect.Word, expand.Literal) + "\n"
		case syntax.RdrIn:
			in = r.read(r.expand(in, redirect.Word, expand.Literal))
			if redirect.N != nil {
				r.files["/dev/fd/"+redirect.N.Value] = in
			}
		case syntax.DplIn:
			in += r.files["/dev/fd/"+redirect.Word.Lit()]
		default:
			outputs = append(outputs, redirect)
			if word := redirect.Word; len(word.Parts) > 0 && isSocket(literalStart(word)) {
				in = fetched // a shell whose output goes there takes its orders from there
			}
		}
	}
	out := r.compound(s.Cmd, in)
	r.bytes += len(out)
	r.piped = out
	for _, redirect := range outputs {
		name := strings.Join(r.fields("", redirect.Word), " ")
		switch {
		case redirect.Op == syntax.DplOut && strings.Trim(name, "0123456789-") == "",
			name == "/dev/stdout",
			name == "/dev/stderr":
		case redirect.N != nil && redirect.N.Value != "1":
			r.write(name, computed, false)
		default:
			r.write(name, out, redirect.Op == syntax.AppOut || redirect.Op == syntax.AppAll)
			out = ""
		}
	}
	return out
}

func literalStart(word *syntax.Word) string {
	part := word.Parts[0]
	if quoted, ok := part.(*syntax.DblQuoted); ok && len(quoted.Parts) > 0 {
		part = quoted.Parts[0]
	}
	if lit, ok := part.(*syntax.Lit); ok {
		return lit.Value
	}
	return ""
}

func (r *Reader) heredoc(redirect *syntax.Redirect, in string) string {
	if end := redirect.Word.Lit(); redirect.Hdoc != nil && (end == "" || strings.Contains(end, `\`)) {
		return redirect.Hdoc.Lit()
	}
	return r.expand(in, redirect.Hdoc, expand.Document)
}

func (r *Reader) compound(command syntax.Command, in string) (out string) {
	switch c := command.(type) {
	case nil:
	case *syntax.CallExpr:
		return r.call(c, in)
	case *syntax.BinaryCmd:
		if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
			if r.recurses(c.X) && r.recurses(c.Y) {
				r.add(gate.Destructive, "pipes a function into itself, as a fork bomb does")
			}
			return r.stmt(c.Y, r.subshell(func() string { return r.stmt(c.X, in) }))
		}
		return r.stmt(c.X, in) + r.stmt(c.Y, in)
	case *syntax.Block:
		return r.stmts(c.Stmts, in)
	case *syntax.Subshell:
		return r.subshell(func() string { return r.stmts(c.Stmts, in) })
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			out += r.stmts(c.Cond, in) + r.stmts(c.Then, in)
		}
	case *syntax.WhileClause:
		return r.stmts(c.Cond, in) + r.stmts(c.Do, in)
	case *syntax.ForClause:
		return r.loop(c, in)
	case *syntax.CaseClause:
		return r.choose(c, in)
	case *syntax.FuncDecl:
		if c.Name != nil {
			r.funcs[c.Name.Value] = c.Body
		}
		if !r.lenient { // the agent's shell may keep it for a later call
			r.subshell(func() string { return r.nested(func() string { return r.stmt(c.Body, "") }) })
		}
	case *syntax.DeclClause:
		for _, a := range c.Args {
			r.assignment(a, in)
		}
	case *syntax.TimeClause:
		return r.stmt(c.Stmt, in)
	default: // tests, sums and the like, which run only the commands that are in them
		syntax.Walk(c, func(n syntax.Node) bool {
			switch n := n.(type) {
			case *syntax.Stmt:
				r.stmt(n, in)
			case *syntax.Word:
				r.expander(in, n)
			default:
				return true
			}
			return false
		})
	}
	return out
}

// recurses reports whether a statement calls a function that is running.
func (r *Reader) recurses(s *syntax.Stmt) bool {
	c, ok := s.Cmd.(*syntax.CallExpr)
	if !ok || len(c.Args) == 0 {
		return false
	}
	body, defined := r.funcs[c.Args[0].Lit()]
	return defined && body == nil
}

func (r *Reader) loop(c *syntax.ForClause, in string) string {
	each, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		return r.stmts(c.Do, in)
	}
	items := r.fields(in, each.Items...)
	// Numbers are all alike to us.
	items = slices.CompactFunc(items, func(a, b string) bool { return strings.Trim(a+b, "0123456789") == "" })
	if len(items) == 0 || len(items) > maxLoop {
		first := min(len(items), maxLoop)
		items = append(items[:first:first], derived(items[first:]...))
	}
	var out strings.Builder
	for _, item := range items {
		r.vars.set[each.Name.Value] = text(item)
		out.WriteString(r.stmts(c.Do, in))
	}
	return out.String()
}

// choose follows every branch of a case, but for those that a script's known argument rules out.
func (r *Reader) choose(c *syntax.CaseClause, in string) string {
	word := r.expand(in, c.Word, expand.Literal)
	var out strings.Builder
	for _, item := range c.Items {
		matches := func(pattern string) bool {
			ok, _ := path.Match(pattern, path.Base("/"+word))
			return ok || pattern == word || unknown(pattern+word)
		}
		if slices.ContainsFunc(r.fields(in, item.Patterns...), matches) || !r.lenient {
			out.WriteString(r.stmts(item.Stmts, in))
		}
	}
	return out.String()
}

func (r *Reader) call(c *syntax.CallExpr, in string) string {
	args := r.fields(in, c.Args...)
	if len(args) > 0 {
		r.subject = show(strings.Join(args, " "))
	}
	for _, a := range c.Assigns {
		if len(args) > 0 && a.Name != nil { // it holds for this command alone
			defer func(vars *variables, old expand.Variable) { vars.set[a.Name.Value] = old }(r.vars,
				r.vars.Get(a.Name.Value))
		}
		r.assignment(a, in)
	}
	if len(args) == 0 {
		return ""
	}
	body := r.funcs[args[0]]
	if body == nil {
		return r.run(args, in)
	}
	r.funcs[args[0]] = nil // while it runs
	defer func(outer []string) { r.funcs[args[0]] = body; r.setArgs(outer) }(r.vars.Get("@").List)
	r.setArgs(args[1:])
	// The definition may not have been reached, so the name counts as a program too.
	return r.nested(func() string { return r.stmt(body, in) }) + r.run(args, in)
}
