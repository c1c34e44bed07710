package git

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"clawagent/agent/door/http/protocol"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	githash "github.com/go-git/go-git/v5/plumbing/hash"
)

// Limits on the search of a pack for commits. They keep a push's memory the same whatever its size.
const (
	maxPackRead = 8 << 20
	maxInflated = 32 << 20
	overhead    = 256       // for each object
	maxWalked   = 2_000_000 // steps from a commit to its parent, for all refs together
)

// A history holds the parents of the commits in a pack, by id. We compute the ids, so it cannot lie.
type history struct {
	parents map[string][]string
	steps   int
}

// walk follows the parents of a command's new commit. If it does not reach
// the old one, the edge holds the ancestors that lie just outside the pack.
func (h *history) walk(c command) (reached bool, edge []string) {
	seen := map[string]bool{c.new: true}
	for queue := []string{c.new}; len(queue) > 0 && h.steps < maxWalked; queue = queue[1:] {
		if queue[0] == c.old {
			return true, nil
		}
		parents, inPack := h.parents[queue[0]]
		if !inPack {
			edge = append(edge, queue[0])
		}
		for _, parent := range parents {
			h.steps++
			if !seen[parent] {
				seen[parent] = true
				queue = append(queue, parent)
			}
		}
	}
	return false, edge
}

// A packReader collects the commits at the start of a pack, which is where git puts them all.
type packReader struct {
	history
	scanner  *packfile.Scanner
	idLength int
	inflated int64
	memory   protocol.Memory
	releases []func()
	busy     error // why no more memory could be had
	// Commits that a later one may be a delta of.
	byOffset map[int64][]byte
	byID     map[string][]byte
}

// readHistory reads no further than it must. What it cannot read proves nothing, and so is no error.
// It fails only for want of memory. Call release, even then, when the history is no longer needed.
func readHistory(pack io.Reader, moves []command, memory protocol.Memory) (_ history, release func(), _ error) {
	p := &packReader{
		history:  history{parents: map[string][]string{}},
		scanner:  packfile.NewScanner(io.LimitReader(pack, maxPackRead)),
		memory:   memory,
		idLength: len(moves[0].new),
		byOffset: map[int64][]byte{},
		byID:     map[string][]byte{},
	}
	_, count, _ := p.scanner.Header()
	for range count {
		header, err := p.scanner.NextObjectHeader()
		if err != nil {
			break
		}
		pastCommits := header.Type == plumbing.TreeObject || header.Type == plumbing.BlobObject
		if pastCommits {
			moves = slices.DeleteFunc(moves, func(c command) bool { return p.byID[c.new] != nil })
		}
		if len(moves) == 0 || p.read(header) != nil {
			break
		}
	}
	return p.history, func() {
		for _, release := range p.releases {
			release()
		}
	}, p.busy
}

// keep counts an object that is about to be inflated and kept, and a little more for its parents' ids.
func (p *packReader) keep(size int64) error {
	release, err := p.memory.TryAcquire(size + size/4 + overhead)
	if p.busy = err; err == nil {
		p.releases = append(p.releases, release)
	}
	return err
}

var errInflated = errors.New("too much of the pack has been inflated")

// spend counts a little for each object too, so that empty ones cannot go on for ever.
func (p *packReader) spend(size int64) error {
	if size < 0 || size > maxInflated-overhead-p.inflated {
		return errInflated
	}
	p.inflated += size + overhead
	return nil
}

func (p *packReader) read(header *packfile.ObjectHeader) error {
	if err := p.spend(header.Length); err != nil {
		return err
	}
	var base []byte
	switch header.Type {
	case plumbing.OFSDeltaObject:
		base = p.byOffset[header.OffsetReference]
	case plumbing.REFDeltaObject:
		base = p.byID[header.Reference.String()]
	}
	if base == nil && header.Type != plumbing.CommitObject {
		return nil // the scanner skips it
	}
	if err := p.keep(header.Length); err != nil {
		return err
	}
	var content bytes.Buffer
	content.Grow(int(header.Length))
	if _, _, err := p.scanner.NextObject(&content); err != nil {
		return err
	}
	commit := content.Bytes()
	if base != nil {
		var err error
		if commit, err = p.patch(base, commit); err != nil {
			return err
		}
	}
	id := p.id(commit)
	p.byOffset[header.Offset] = commit
	p.byID[id] = commit
	p.parents[id] = parentsOf(commit, p.idLength)
	return nil
}

func (p *packReader) patch(base, delta []byte) ([]byte, error) {
	// A delta starts with the sizes of its base and of its result.
	_, n := binary.Uvarint(delta)
	size, m := binary.Uvarint(delta[max(n, 0):])
	if n <= 0 || m <= 0 {
		return nil, packfile.ErrInvalidDelta
	}
	if err := p.spend(int64(size)); err != nil {
		return nil, err
	}
	if err := p.keep(int64(size)); err != nil {
		return nil, err
	}
	return packfile.PatchDelta(base, delta)
}

func (p *packReader) id(commit []byte) string {
	hash := githash.New(crypto.SHA1)
	if p.idLength == 2*sha256.Size {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "commit %d\x00", len(commit))
	hash.Write(commit)
	return hex.EncodeToString(hash.Sum(nil))
}

// parentsOf takes only the lines that directly follow the tree's, as git does.
func parentsOf(commit []byte, idLength int) (parents []string) {
	prefix := "tree "
	for line := range bytes.Lines(commit) {
		id, ok := bytes.CutPrefix(bytes.TrimSuffix(line, []byte("\n")), []byte(prefix))
		if !ok || len(id) != idLength || len(bytes.Trim(id, "0123456789abcdef")) > 0 {
			break
		}
		if prefix == "parent " {
			parents = append(parents, string(id))
		}
		prefix = "parent "
	}
	return parents
}
