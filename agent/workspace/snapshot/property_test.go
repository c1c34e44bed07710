package snapshot

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// In an act, $A and $B are paths, and $TEXT is a text that was never written before.
var (
	userActs = []string{
		`mkdir -p $(dirname $A) && echo $TEXT >>$A`,
		`echo $TEXT >$TEXT`,
		`echo $TEXT >$TEXT; git add $TEXT && git commit -qm mine && git rm -q $TEXT && git commit -qm gone`,
		`echo $TEXT >$TEXT; git add $TEXT && git stash -q -- $TEXT`,
		`echo $TEXT >$TEXT; git add $TEXT && rm $TEXT`,
		`git branch $TEXT $(git commit-tree -m $TEXT $(git mktree </dev/null)) || echo $TEXT >$TEXT`,
		`mkdir $TEXT.d; { echo $TEXT; head -c 1100K /dev/zero; } >$TEXT.d/big.iso`,
	}
	sessionActs = []string{
		`rm -rf $A`, `mv -T $A $B`, `mkdir -p $(dirname $A); echo theirs >$A`, `rm -rf $A; ln -s $B $A`, `rm -rf $A; mkdir -p $A/in`,
		`rm -f user-*-`, `for d in *.d; do mv $d moved-$d; done`, `for d in *.d; do mv $d/big.iso $d.iso; done`,
		`rm -rf .git`, `rm -rf .git/objects/*`, `git stash clear`, `git reset -q --hard HEAD~2`, `git add -A; git commit -qm theirs`,
		`git switch -qc $TEXT`, `git pack-refs --all`, `git branch -D $(git branch --list 'user-*')`,
		`git stash clear; git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now`,
	}
	actPaths = []string{"a", "b", "src", "src/a", "src/deep/b"}
)

// A story is a workspace, and all that has happened in it.
type story struct {
	*testing.T
	*rand.Rand
	store   Store
	dir     string
	records []string // the sessions and undos
	written []string // by the user
	count   int
}

func (s *story) act(acts []string, who string) (text string) {
	s.count++
	text = fmt.Sprintf("%s-%d-", who, s.count)
	pick := func(from []string) string { return from[s.IntN(len(from))] }
	script := strings.NewReplacer("$A", pick(actPaths), "$B", pick(actPaths), "$TEXT", text).Replace(pick(acts))
	s.Log(who, script)
	sh(s.T, s.dir, "set +e; "+script+"; true")
	return text
}

// work has the user write some texts, and returns those that are there.
func (s *story) work() (texts []string) {
	for range s.IntN(4) {
		texts = append(texts, s.act(userActs, "user"))
	}
	seen := s.visible()
	texts = slices.DeleteFunc(texts, func(text string) bool { return !strings.Contains(seen, text) })
	s.written = append(s.written, texts...)
	return texts
}

// visible returns the user's texts that are in a file, in the index or reachable from a ref.
func (s *story) visible() string {
	return sh(s.T, s.dir, `set +e; exec 2>/dev/null; { grep -rah --exclude-dir=.git ^user- .; git grep -h --cached ^user-
		git log --all -p -m --format=%s; git stash list -p; } | grep -ao 'user-[0-9]*-$'; true`)
}

func (s *story) name() string {
	s.records = append(s.records, fmt.Sprint("record", len(s.records)))
	return s.records[len(s.records)-1]
}

// session runs one, which may crash, and then has the user work on. It returns what the user wrote.
func (s *story) session() (id string, later []string) {
	id, store := s.name(), s.store
	if _, err := store.Take(id, s.dir, new(Progress)); err != nil {
		s.Fatal(err)
	}
	for range 1 + s.IntN(3) {
		s.act(sessionActs, "session")
	}
	crashed := s.IntN(3) == 0
	if crashed {
		s.Log("crash")
		store.Until = time.Now().UnixNano()
		for fileTime() <= store.Until {
			time.Sleep(time.Millisecond)
		}
		later = s.work()
	}
	if _, err := store.Finish(id, s.dir); err != nil {
		s.Fatal(err)
	}
	if !crashed {
		later = s.work()
	}
	return id, later
}

// undo may be refused, or killed after any step.
func (s *story) undo(of string, force bool) {
	plan, err := s.store.Plan(of, s.dir, nil, force)
	s.Log("undo", of, force, err)
	if err != nil {
		return
	}
	id := s.name()
	if s.IntN(3) > 0 {
		err = s.store.Undo(id, s.dir, plan)
	} else if err = s.store.prepare(id, s.dir, plan); err == nil {
		s.Log("killed")
		for _, step := range slices.Backward(plan.Steps[s.IntN(len(plan.Steps)+1):]) {
			if step.Due() {
				_ = clearAway(s.dir+"/"+step.Path, step.Change)
			}
		}
	}
	if err != nil {
		s.Fatal(err)
	}
}

// After any mix of acts, undos and crashes, each text of the user's shows up again as all is taken back, newest first.
// And an undo without --force never takes what the user wrote after the session.
func TestNothingThatTheUserWroteIsBeyondRecovery(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s := &story{T: t, Rand: rand.New(rand.NewPCG(seed, 27)), store: Store{Dir: t.TempDir()}, dir: t.TempDir()}
			sh(t, s.dir, `git init -q; echo '*.iso' >.gitignore; git add -A; git commit -qm first`)
			s.store.GlobalIgnore = "*.iso\n"
			s.work()
			for range 3 {
				s.work()
				id, later := s.session()
				force := s.IntN(3) == 0
				s.undo(id, force)
				seen := s.visible()
				for _, text := range later {
					if !force && !strings.Contains(seen, text) {
						t.Fatalf("the undo took %s", text)
					}
				}
			}
			seen := s.visible()
			for _, id := range slices.Backward(s.records) {
				if _, err := undo(s.store, id, "back-"+id, s.dir, true); err != nil {
					t.Log(id, err)
				}
				seen += s.visible()
			}
			for _, text := range s.written {
				if !strings.Contains(seen, text) {
					t.Errorf("%s is lost", text)
				}
			}
		})
	}
}
