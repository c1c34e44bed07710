package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"clawagent/sandbox/guard"

	"golang.org/x/sys/unix"
)

// Firejail leaves it to firejail's options and profiles what is shown. Of a Spec's files it takes only the rules.
type Firejail struct {
	Program string // as the user wrote it
	Options []string
	Command string // whose name chooses the profile
}

// Start implements Launcher.
func (f Firejail) Start(spec Spec) (*Sandbox, error) {
	if err := spec.confine(); err != nil {
		return nil, err
	}
	if spec.Setup.SSH { // firejail's usual profiles hide the client as well as the keys
		f.Options = append([]string{"--noblacklist=${PATH}/ssh"}, f.Options...)
	}
	spec.Setup.Fresh = firejailTmpfs()
	l := newLine(spec)
	defer l.close()
	return f.start(l, firejailRules(spec.Rules))
}

// start puts firejail before the line, with a profile of ours that it reads first.
func (f Firejail) start(l *line, profile string) (*Sandbox, error) {
	program, err := chosenProgram(f.Program, "firejail")
	if err != nil {
		return nil, err
	}
	keep := append(slices.Sorted(maps.Keys(l.files)), l.self+1)
	profileFD, err := l.text(profile)
	if err != nil {
		return nil, err
	}
	l.Terminal = nil
	l.args = slices.Concat([]string{program}, f.args(profileFD, keep, l.HostNet), l.args)
	return l.start()
}

// ParseFirejail splits the words after firejail. No option takes a separate value.
func ParseFirejail(args []string) (options, command []string, err error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option := args[0]
		args = args[1:]
		if option == "--" {
			break
		}
		if name, _, _ := strings.Cut(option, "="); strings.HasPrefix(name, "--join") || name == "-c" ||
			name == "--appimage" {
			return nil, nil, fmt.Errorf("claw-run cannot keep its promises with the firejail option %q; leave it out",
				name)
		}
		options = append(options, option)
	}
	if len(args) == 0 {
		args = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}
	}
	if args[0] == "" {
		return nil, nil, errors.New("the firejail line has an empty command")
	}
	return options, args, nil
}

// firejailRules writes rules as a profile, since firejail takes only 128 arguments.
func firejailRules(rules []guard.Rule) string {
	var profile strings.Builder
	profile.WriteString("restrict-namespaces\n") // from one of its own, a process could rename what these hold in place
	for _, r := range rules {
		// firejail has no quoting, but a path is a pattern.
		path := strings.Map(func(c rune) rune {
			if c <= ' ' || strings.ContainsRune(`\&!"'<>%^{};,#$*[]`, c) {
				return '?'
			}
			return c
		}, r.Path)
		switch r.Effect {
		case guard.Hide:
			fmt.Fprintln(&profile, "blacklist", path)
		case guard.ReadOnly, guard.Still:
			fmt.Fprintln(&profile, "read-only", path)
		case guard.Pin: // read-write alone makes no mount point
			fmt.Fprintf(&profile, "read-only %s\nread-write %[1]s\n", path)
		}
	}
	return profile.String()
}

// args puts our options first, so that the user's own and their
// profile's can still tighten what a pin reopens.
func (f Firejail) args(rulesFD string, keep []int, shareNet bool) []string {
	options := f.Options
	// Not --deterministic-shutdown, which sleeps for 100 ms: the stage and claw-run end the stragglers.
	args := []string{"--quiet", "--dbus-user=none", "--dbus-system=none", "--include=/proc/self/fd/" + rulesFD}
	if !shareNet && !slices.Contains(options, "--net=none") {
		args = append(args, "--net=none")
	}
	var numbers []string
	for _, fd := range keep {
		numbers = append(numbers, strconv.Itoa(fd))
	}
	args = append(args, "--keep-fd="+strings.Join(numbers, ","))
	args = append(args, options...)
	// firejail would pick the profile by the stage's name.
	if !namesProfile(options) {
		if profile := programProfile(filepath.Base(f.Command)); profile != "" {
			// This adds to the profile's list, which for curl, say, lacks the session's sockets.
			args = append(args, "--protocol=unix,inet,inet6", "--profile="+profile)
		}
	}
	return args
}

func namesProfile(options []string) bool {
	return slices.ContainsFunc(options, func(o string) bool {
		return o == "--noprofile" || strings.HasPrefix(o, "--profile=")
	})
}

func programProfile(name string) string {
	dirs := []string{"/etc/firejail", "/usr/local/etc/firejail"}
	if me, err := user.Current(); err == nil { // firejail ignores $HOME
		dirs = slices.Insert(dirs, 0, me.HomeDir+"/.config/firejail")
	}
	for _, dir := range dirs {
		if path := dir + "/" + name + ".profile"; unix.Access(path, unix.R_OK) == nil {
			return path
		}
	}
	return ""
}

// firejailTmpfs lists the folders that firejail may cover with a fresh tmpfs.
// It always does so for /run/lock, unless a whitelist then hides it.
func firejailTmpfs() map[string]uint64 {
	devices := map[string]uint64{}
	for _, dir := range []string{"/run/lock", "/var/tmp", "/tmp"} {
		var st unix.Stat_t
		if unix.Stat(dir, &st) == nil {
			devices[dir] = uint64(st.Dev) //nolint:unconvert // its type differs between systems
		}
	}
	return devices
}
