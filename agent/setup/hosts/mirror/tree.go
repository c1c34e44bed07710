package mirror

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/internal/redact"
	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"
)

// Limits for one host's folder.
const (
	maxEntries = 100_000
	maxBytes   = 2 << 30
)

// A place is a file or folder being copied.
type place struct {
	from  string   // the original, free of links
	to    string   // in the project's home
	above []string // the originals of the folders that led here
	tree  string   // where the last link led
}

// Copy mirrors a file or a folder, if the user has it. It fails only if the project's home cannot be written.
func (m *Mirror) Copy(from, to string) error { return m.follow(from, place{to: to}) }

func (m *Mirror) follow(path string, p place) error {
	resolved, err := m.source.resolve(path, p.tree)
	if err != nil {
		m.leftOut(path, err)
		return nil
	}
	p.from = resolved
	if !guard.Within(resolved, p.tree) {
		p.tree = resolved
	}
	return m.copy(p)
}

func (m *Mirror) leftOut(path string, err error) {
	if !isMissing(err) {
		m.Note("%s is left out: %v", userdir.Abbreviate(path), err)
	}
}

func (m *Mirror) copy(p place) error {
	info, err := os.Lstat(p.from)
	if err != nil {
		m.leftOut(p.from, err)
		return nil
	}
	m.entries++
	m.bytes += info.Size()
	switch {
	case m.entries > maxEntries || m.bytes > maxBytes:
		m.Note("it is not whole, since the original has over %d files or %d GiB", maxEntries, maxBytes>>30)
	case info.IsDir() && !slices.Contains(p.above, p.from):
		return m.copyFolder(p)
	case info.Mode().IsRegular():
		return m.copyFile(p, info)
	}
	return nil
}

func (m *Mirror) copyFolder(p place) error {
	dir, err := open(p.from)
	if err != nil {
		m.leftOut(p.from, err)
		return nil
	}
	entries, err := dir.ReadDir(maxEntries)
	_ = dir.Close()
	if len(entries) == 0 {
		return nil
	}
	above := append(slices.Clip(p.above), p.from)
	for _, entry := range entries {
		name := entry.Name()
		child := place{from: filepath.Join(p.from, name), to: filepath.Join(p.to, name), above: above, tree: p.tree}
		switch {
		case name == ".git", guard.WithinAny(child.from, m.source.Closed):
		case isSecretName(name) && !entry.IsDir() && !isThirdParty(child.to):
			m.Note("%s is left out, since its name is that of a secret", userdir.Abbreviate(child.from))
		case entry.Type() == fs.ModeSymlink:
			err = m.follow(child.from, child)
		default:
			err = m.copy(child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isThirdParty reports whether a file came from a package registry, and so holds no secret of the user's.
func isThirdParty(name string) bool { return strings.Contains(name, "/node_modules/") }

func (m *Mirror) copyFile(p place, info fs.FileInfo) error {
	m.next.Files[p.to] = stamp(info)
	copied := m.last.Files[p.to] == stamp(info) && m.home.has(p.to)
	if copied && m.last.Secrets == m.next.Secrets {
		return nil
	}
	text, err := readOriginal(p.from)
	if err != nil {
		delete(m.next.Files, p.to)
		m.leftOut(p.from, err)
		return nil
	}
	// An earlier copy may have what has only since become known as a secret.
	clean := m.source.Secrets.without(text, isThirdParty(p.to))
	if copied && bytes.Equal(clean, text) {
		return nil
	}
	if !isThirdParty(p.to) {
		clean = redact.Prose(clean)
	}
	if !bytes.Equal(clean, text) {
		m.Note("what looks like a secret in %s is left out", userdir.Abbreviate(p.from))
	}
	if err := m.home.write(p.to, clean, 0o600|info.Mode()&0o100); err != nil {
		return fmt.Errorf("cannot write %s: %w", p.to, err)
	}
	return nil
}
