package history

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"clawagent/internal/safefs"
)

const (
	maxPacks  = 64  // in one record; the next starts afresh
	maxBehind = 100 // commits kept of those that a remote's branch is ahead
)

// Objects are what is kept of a repository's: the commits that no remote-tracking branch has, those that they start from,
// the one that is checked out, all their files, and the index's. Alone, they make a shallow clone.
type Objects struct {
	Packs   []File // each pack, then its index. A record adds one pack to those of the last.
	Commits []string
	Tags    []string
}

// files names the packs as a repository would.
func (o Objects) files() map[string]File {
	files := map[string]File{}
	for pair := range slices.Chunk(o.Packs, 2) {
		name := "objects/pack/pack-" + pair[0].Sum
		files[name+".pack"], files[name+".idx"] = pair[0], pair[1]
	}
	return files
}

// Keep copies the objects that r needs and that an earlier record has not. It copies no more than room bytes.
func (s Store) Keep(r *Repository, earlier Repository, room int64) error {
	if packs := earlier.Objects.Packs; len(packs) < 2*maxPacks && s.hasAll(packs) {
		if earlier.Refs != nil && maps.Equal(r.values(), earlier.values()) {
			r.Objects = earlier.Objects
			return nil
		}
		r.Objects.Packs = slices.Clone(packs)
	}
	g := s.open(*r)
	s.choose(g, r)
	have := setOf(g.git(kept, nil, "cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)"))
	fresh := slices.DeleteFunc(r.Objects.list(g, both), func(id string) bool { return have[id] })
	if len(fresh) > 0 {
		r.Objects.Packs = append(r.Objects.Packs, s.pack(g, fresh, room)...)
	}
	if g.close() != nil {
		r.Objects = Objects{}
	}
	return g.err
}

func (s Store) hasAll(files []File) bool {
	return !slices.ContainsFunc(files, func(f File) bool { return !s.Blobs.Has(f.Sum, f.Size) })
}

func setOf(list []string) map[string]bool {
	set := make(map[string]bool, len(list))
	for _, item := range list {
		set[item] = true
	}
	return set
}

// choose finds the commits and tags to keep.
func (s Store) choose(g *scratch, r *Repository) {
	own, pushed := s.stashes(*r), []string{}
	var upstream []string
	for name, id := range r.Refs {
		switch {
		case !isID(id):
		case !strings.HasPrefix(name, remotes):
			own = append(own, id)
		default:
			pushed = append(pushed, "^"+id)
			if _, branch, _ := strings.Cut(name[len(remotes):], "/"); r.Refs[head] == "ref: refs/heads/"+branch {
				upstream = append(upstream, id)
			}
		}
	}
	walk := []string{"rev-list", "--ignore-missing", "--boundary", "--stdin"}
	commits := g.git(both, slices.Concat(own, pushed), walk...)
	if at := r.commit(); at != "" { // with these, `git status` can say how far behind the branch is
		behind := g.git(both, append(upstream, "^"+at), append(walk, fmt.Sprint("--max-count=", maxBehind))...)
		commits = slices.Concat(commits, behind, []string{at})
	}
	for i := range commits {
		commits[i] = strings.TrimPrefix(commits[i], "-")
	}
	o := &r.Objects
	o.Commits = g.git(both, commits, "rev-list", "--ignore-missing", "--no-walk", "--stdin")
	for id, kind := range g.types(both, own) {
		if kind == "tag" {
			o.Tags = append(o.Tags, id)
		}
	}
}

func (at Location) shallow() []string {
	text, _ := safefs.ReadFile(at.path("shallow"), maxFile)
	return strings.Fields(string(text))
}

// stashes returns the ids in the list of stashes, oldest first.
func (s Store) stashes(r Repository) (ids []string) {
	text, _ := s.Blobs.Read(r.State[stashLog].Sum)
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 1 && isID(fields[1]) {
			ids = append(ids, fields[1])
		}
	}
	return ids
}

// list returns the ids of the objects, but for those that a partial clone never had.
func (o Objects) list(g *scratch, from source) []string {
	return append(g.git(from, o.Commits, "rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--no-walk",
		"--indexed-objects", "--stdin"), o.Tags...)
}

// pack returns a new pack and its index.
func (s Store) pack(g *scratch, ids []string, room int64) (pair []File) {
	for _, line := range g.git(both, ids, "cat-file", "--buffer", "--batch-check=%(objectsize:disk)") {
		size, _ := strconv.ParseInt(line, 10, 64)
		room -= size
	}
	if room < 0 && g.err == nil {
		g.err = fmt.Errorf("what is not pushed needs %d MiB more than there is room for", -room>>20+1)
	}
	for _, name := range g.git(both, ids, "pack-objects", "--quiet", "--window=0", "--delta-base-offset", "new") {
		for _, kind := range []string{".pack", ".idx"} {
			sum, size, err := s.Blobs.Adopt(filepath.Join(g.dir, "new-"+name+kind))
			g.err = errors.Join(g.err, err)
			pair = append(pair, File{safefs.Stamp{Mode: 0o100444, Size: size}, sum})
		}
	}
	return pair
}

// damaged reports whether the repository has lost objects of which r has copies.
func (s Store) damaged(r Repository) bool {
	g := s.open(r)
	defer func() { _ = g.close() }()
	ids := r.Objects.list(g, kept)
	return g.err == nil && len(g.types(actual, ids)) < len(setOf(ids))
}

// repair puts the kept objects back. Where older commits are gone too, it makes the repository a shallow one.
func (s Store) repair(r Repository) error {
	g := s.open(r)
	var commits, parents []string
	for _, line := range g.git(kept, nil, "cat-file", "--batch-all-objects", "--batch-check=%(objecttype) %(objectname)") {
		if id, ok := strings.CutPrefix(line, "commit "); ok {
			commits = append(commits, id)
		}
	}
	families := g.git(kept, commits, "rev-list", "--no-walk", "--parents", "--stdin")
	for _, line := range families {
		parents = append(parents, strings.Fields(line)[1:]...)
	}
	found := g.types(both, parents)
	if err := g.close(); err != nil {
		return err
	}
	shallow := setOf(r.shallow())
	for _, line := range families {
		if ids := strings.Fields(line); slices.ContainsFunc(ids[1:], func(id string) bool { return found[id] == "" }) {
			shallow[ids[0]] = true
		}
	}
	if len(shallow) > 0 {
		if err := r.write("shallow", strings.Join(slices.Sorted(maps.Keys(shallow)), "\n")+"\n"); err != nil {
			return err
		}
	}
	files := r.Objects.files()
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(files))) { // each pack before its index
		if err := s.restore(r.Location, name, files[name]); err != nil {
			return err
		}
	}
	return nil
}
