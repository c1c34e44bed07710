package shell

import (
	"cmp"
	"slices"
	"strings"

	"clawagent/agent/gate/call"
	"clawagent/agent/gate/paths"
)

// archiver follows programs that pack and unpack files. What an archive holds is not known.
func (r *Reader) archiver(name string, args []string, in string) (string, bool) {
	var archive string
	var members []string
	switch name {
	case "tar", "bsdtar":
		if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
			args = slices.Concat(
				[]string{
					"-" + strings.ReplaceAll(args[0], "f", "") + strings.Repeat(
						"f",
						min(1, strings.Count(args[0], "f")),
					),
				},
				args[1:],
			)
		}
		c := split(name, args, "-f -C --file --directory --exclude --to-command --checkpoint-action")
		archive = strings.Join(c.values("-f --file"), "")
		members = c.operands
		dir := cmp.Or(strings.Join(c.values("-C --directory"), "/"), ".")
		if !c.has("-c -r -u --create") && archive != "" {
			in += r.marksOf(archive)
		}
		for _, action := range c.values("--to-command --checkpoint-action") {
			r.maybe(strings.TrimPrefix(action, "exec="), derived(in))
		}
		if !c.has("-c -r -u --create") {
			if c.has("-x --extract") && !c.has("-O --to-stdout") {
				r.unpack(dir, members, in)
			}
			return derived(in), true
		}
		for i, member := range members {
			members[i] = r.Map.Abs(r.resolve(dir), member)
		}
	case "zip", "7z":
		c := split(name, args, "-x")
		if name == "7z" {
			c.operands = c.from(1)
		}
		archive = c.operand(0)
		members = c.from(1)
	case "unzip":
		c := split(name, args, "-d")
		if !c.has("-l -p -t") {
			r.unpack(cmp.Or(strings.Join(c.values("-d"), "/"), "."), c.from(1), r.marksOf(c.operand(0)))
		}
		return r.marksOf(c.operand(0)), true
	default:
		return "", false
	}
	for _, member := range members {
		in = derived(in, r.read(member))
	}
	r.write(archive, in, false)
	return in, true
}

func (r *Reader) unpack(dir string, members []string, archive string) {
	if strings.Contains(archive, fetched) {
		r.filled = append(r.filled, r.resolve(dir))
	}
	for _, member := range append(members, computed) {
		r.change(dir+"/"+member, paths.Write, Change{})
	}
}

func (r *Reader) patch(diff string) {
	for _, e := range call.Patch(diff) {
		if c := (Change{New: e.New, Old: e.Old, Whole: e.Whole}); e.Remove {
			r.change(e.Path, paths.Remove, c)
		} else {
			r.change(e.Path, paths.Write, c)
		}
	}
}
