package mount

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"clawagent/sandbox/guard"
)

// An Install is what a program needs, outside the system folders, in order to run.
type Install struct {
	Program string   // free of links
	Files   []string // it and its interpreters
	Roots   []string // the folders or files to show
	Links   []string // the links on the way to them
	Path    []string // where `#!/usr/bin/env` finds its interpreter
}

// FindInstall works out a program's Install from the way Homebrew, npm, pipx and
// version managers lay theirs out. No root will hold a folder of open.
func FindInstall(program string, open []string) (Install, error) {
	var in Install
	err := in.add(program, open)
	if len(in.Files) > 0 {
		in.Program = in.Files[0]
	}
	return in, err
}

func (in *Install) add(program string, open []string) error {
	file, links, err := guard.Trace(program)
	if err != nil || slices.Contains(in.Files, file) {
		return err
	}
	in.Files = append(in.Files, file)
	in.Links = append(in.Links, links...)
	for _, root := range append(roots(file), venv(program)...) {
		if guard.Shared(root, open...) {
			root = file
		}
		if !guard.WithinAny(root, SystemDirs) && !guard.WithinAny(root, in.Roots) {
			in.Roots = append(in.Roots, root)
		}
	}
	words := Interpreter(file)
	if len(words) == 0 {
		return nil
	}
	if filepath.Base(words[0]) != "env" {
		// A script in the workspace is hostile, and the folder of what it names will be shown to it.
		if _, err := exec.LookPath(words[0]); err != nil || !filepath.IsAbs(words[0]) || in.add(words[0], open) != nil {
			return fmt.Errorf("%s needs the interpreter %q, which is not the full path of a program", program, words[0])
		}
		return nil
	}
	i := slices.IndexFunc(words[1:], func(w string) bool { return w[0] != '-' && !strings.Contains(w, "=") })
	if i < 0 {
		return nil
	}
	name := words[1+i]
	for _, dir := range append([]string{filepath.Dir(program)}, filepath.SplitList(os.Getenv("PATH"))...) {
		found := filepath.Join(dir, name)
		if info, err := os.Stat(found); err == nil && !info.IsDir() && !strings.Contains(name, "/") &&
			filepath.IsAbs(dir) &&
			!guard.WithinAny(guard.Real(dir), open) {
			in.Path = append(in.Path, dir)
			return in.add(found, open)
		}
	}
	return fmt.Errorf(
		"%s needs the interpreter %s, which is not on PATH (%s); add its folder to the PATH that clawagent starts with",
		program, name, os.Getenv("PATH"))
}

func roots(file string) []string {
	if prefix, _, ok := strings.Cut(file, "/Cellar/"); ok {
		return []string{prefix}
	}
	if prefix, _, ok := strings.Cut(file, "/node_modules/"); ok {
		return []string{prefix + "/node_modules"}
	}
	dir := filepath.Dir(file)
	found := append(venv(file), dir)
	// Not the whole prefix: ~/.cargo and ~/.local keep credentials beside bin.
	if prefix := filepath.Dir(dir); filepath.Base(dir) == "bin" && !guard.Shared(prefix) {
		for _, name := range []string{"lib", "libexec"} {
			if info, err := os.Lstat(prefix + "/" + name); err == nil && info.IsDir() {
				found = append(found, prefix+"/"+name)
			}
		}
	}
	return found
}

func venv(program string) []string {
	prefix := guard.Real(filepath.Dir(filepath.Dir(program)))
	if _, err := os.Stat(prefix + "/pyvenv.cfg"); err != nil {
		return nil
	}
	return []string{prefix}
}

// Mounts returns those that the install needs beside the ones there are.
func (in Install) Mounts(have []Mount) (mounts []Mount) {
	shown := slices.Clone(SystemDirs)
	for _, m := range have {
		if m.At == m.Source || m.Kind == Link {
			shown = append(shown, m.At)
		}
	}
	for _, root := range in.Roots {
		if !guard.WithinAny(root, shown) {
			mounts = append(mounts, ByName(root))
			shown = append(shown, root)
		}
	}
	for _, path := range in.Links {
		if !guard.WithinAny(path, shown) {
			mounts = append(mounts, sameLink(path))
			shown = append(shown, path)
		}
	}
	return mounts
}

// TmpAnchors returns a mount for each entry of /tmp that holds one of the programs.
// Where /tmp is shared, every sandbox and jail needs them: a mount point cannot be
// renamed, and so no program can be swapped under a jail that is about to run it.
func TmpAnchors(programs map[string]string, open []string) (mounts []Mount) {
	for _, program := range programs {
		in, _ := FindInstall(program, open)
		for _, path := range slices.Concat(in.Roots, in.Links) {
			rest, ok := strings.CutPrefix(path, "/tmp/")
			name, _, _ := strings.Cut(rest, "/")
			top := "/tmp/" + name
			if _, done := Under(mounts, top); !ok || done || guard.WithinAny(top, open) {
				continue
			}
			if info, err := os.Lstat(top); err == nil && info.IsDir() {
				mounts = append(mounts, EmptyAt(top))
			} else if err == nil && info.Mode().IsRegular() {
				mounts = append(mounts, ByName(top))
			}
		}
	}
	return mounts
}

// Interpreter returns the words of a script's #! line.
func Interpreter(file string) []string {
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	var head [256]byte
	n, _ := f.ReadAt(head[:], 0)
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	if line, ok := strings.CutPrefix(line, "#!"); ok {
		// As the kernel splits it, or one program would be shown and another run.
		return strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	}
	return nil
}
