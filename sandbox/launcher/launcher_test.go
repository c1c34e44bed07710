package launcher

import (
	"slices"
	"strings"
	"testing"
)

// Whatever a line holds, no word of it may be lost or moved, and no option that undoes ours may pass.
func FuzzLauncherLine(f *testing.F) {
	for _, line := range []string{
		"--ro-bind / / --setenv A --args bash -c true", "--cap-add ALL sh", "--bind /", "--tmpfs /tmp -- --odd", "--bind-fd 5 /x sh",
		"--net=none --private bash -l", "--join=1 sh", "-- -c", "",
	} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		whole := func(options, command []string) bool {
			return slices.Equal(slices.Concat(options, command), args) || slices.Equal(slices.Concat(options, []string{"--"}, command), args)
		}
		if parsed, err := ParseBwrap(args); err == nil {
			var options []string
			for _, option := range parsed.options {
				if options = append(options, option...); slices.Contains([]string{"--args", "--cap-add", "--userns", "--pidns"}, option[0]) {
					t.Errorf("%s passed", option[0])
				}
			}
			if !whole(options, parsed.Command) {
				t.Errorf("bwrap: got %q and %q", options, parsed.Command)
			}
		}
		if options, command, err := ParseFirejail(args); err == nil {
			if !whole(options, command) && !whole(options, nil) || slices.ContainsFunc(options, func(o string) bool { return strings.HasPrefix(o, "--join") }) {
				t.Errorf("firejail: got %q and %q", options, command)
			}
		}
	})
}
