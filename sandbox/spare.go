package sandbox

import (
	"slices"
	"sync"
	"time"

	"clawagent/proto"

	"golang.org/x/sys/unix"
)

const (
	// maxSpares is for how many kinds of jail a session has a spare. A child session has one.
	maxSpares = 4
	// spareLife is how long an unused spare is kept.
	spareLife = 10 * time.Minute
	// buildDelay leaves the machine to the call that has just got its jail.
	buildDelay = 3 * time.Millisecond
)

// A spare is the jail for a call to come, built ahead. It holds no secret, and is used once.
type spare struct {
	recipe recipe
	built  chan *Process // yields it, or nil
	expiry *time.Timer
}

// spares holds one for each of the kinds that a session has used last.
type spares struct {
	limit    int
	mu       sync.Mutex
	list     []*spare // oldest first
	resting  bool
	building sync.WaitGroup
}

// Expect builds the jail for a call ahead, unless it has a spare already. It reports whether there is room for more.
func (j *Jail) Expect(c Call) (room bool) {
	wanted := j.recipeFor(c)
	s := &j.spares
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.list) < s.limit {
		s.add(c, wanted)
	}
	return len(s.list) < s.limit && !s.resting
}

// next returns a jail for a call: its spare, or else a new one. It starts to build the spare for the call after.
func (s *spares) next(c Call, wanted recipe) (*Process, error) {
	if c.Pinned != nil { // the copy belongs to this one call
		return wanted.build(c)
	}
	if taken := s.swap(c, wanted); taken != nil {
		p := <-taken.built
		if p != nil && p.idle() {
			return p, nil
		}
		go discard(p)
	}
	p, err := wanted.build(c)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.add(c, wanted)
	}
	return p, err
}

// swap takes the spare for a recipe, if there is one, and puts another in its place.
func (s *spares) swap(c Call, wanted recipe) *spare {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.find(wanted)
	if taken == nil {
		return nil
	}
	if !slices.Equal(taken.recipe.files, wanted.files) {
		s.drop(taken)
		return nil
	}
	s.remove(taken)
	s.add(c, wanted)
	return taken
}

// The caller of find, add, remove and drop holds the mutex.

func (s *spares) find(wanted recipe) *spare {
	for _, candidate := range s.list {
		if wanted.sameKind(candidate.recipe) {
			return candidate
		}
	}
	return nil
}

func (s *spares) add(c Call, wanted recipe) {
	if s.resting || s.find(wanted) != nil {
		return
	}
	if len(s.list) == s.limit {
		s.drop(s.list[0])
	}
	fresh := &spare{recipe: wanted, built: make(chan *Process, 1)}
	fresh.expiry = time.AfterFunc(spareLife, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.drop(fresh)
	})
	s.list = append(s.list, fresh)
	s.building.Go(func() {
		time.Sleep(buildDelay)
		p, _ := wanted.build(c)
		fresh.built <- p
	})
}

// remove reports whether the spare was still there.
func (s *spares) remove(old *spare) bool {
	i := slices.Index(s.list, old)
	if i < 0 {
		return false
	}
	old.expiry.Stop()
	s.list = slices.Delete(s.list, i, i+1)
	return true
}

func (s *spares) drop(old *spare) {
	if s.remove(old) {
		go func() { discard(<-old.built) }()
	}
}

func (s *spares) dropAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.list) > 0 {
		s.drop(s.list[0])
	}
}

func discard(p *Process) {
	if p != nil {
		_ = p.Proxy.Close()
		p.Close()
	}
}

// idle reports whether the stage is still waiting to be told what to run.
func (p *Process) idle() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(proto.Descriptor(p.box.conn)), Events: unix.POLLIN}}, 0)
	return n == 0
}

// Rest ends the spares, and builds no more.
func (j *Jail) Rest() {
	s := &j.spares
	s.mu.Lock()
	s.resting = true
	s.mu.Unlock()
	s.dropAll()
	s.building.Wait()
}
