package sandbox

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// spareLife is how long an unused spare is kept.
const spareLife = 5 * time.Second

// A spare is the jail for a session's next call, built ahead in the hope that the
// call is like the last, as in a script. It holds no secret, and is used once.
type spare struct {
	mu       sync.Mutex
	recipe   recipe
	next     chan *Process // yields it when it is built, or nil
	expiry   *time.Timer
	resting  bool
	building sync.WaitGroup
}

// A recipe is all that a jail depends on.
type recipe struct {
	Call
	revision int // of the jail's paths
	// A file that was replaced on the host has lost the mount that hid or showed it.
	inodes []uint64
}

func (j *Jail) recipeFor(c Call) recipe {
	j.mu.Lock()
	l := recipe{Call: c, revision: j.revision}
	j.mu.Unlock()
	l.Stage = nil
	if c.Dir != "" {
		l.Dir = "any"
	}
	add := func(path string) {
		var st unix.Stat_t
		_ = unix.Lstat(path, &st)
		l.inodes = append(l.inodes, st.Ino)
	}
	for _, r := range c.Rules {
		add(r.Path)
	}
	for _, path := range slices.Concat(c.Install.Links, c.Install.Roots) {
		add(path)
	}
	return l
}

// takeSpare returns the spare if it suits the call, and starts to build the next.
func (j *Jail) takeSpare(c Call) *Process {
	if c.Pinned != nil { // the copy belongs to this one call
		return nil
	}
	s := &j.spare
	wanted := j.recipeFor(c)
	s.mu.Lock()
	taken := s.take()
	suits := reflect.DeepEqual(s.recipe, wanted)
	// A tool that is called once, or in turn with another, gets no spare.
	s.recipe = wanted
	if suits && !s.resting {
		next := make(chan *Process, 1)
		s.next = next
		s.expiry = time.AfterFunc(spareLife, s.drop)
		s.building.Go(func() {
			p, _ := j.build(c)
			next <- p
		})
	}
	s.mu.Unlock()
	if taken == nil {
		return nil
	}
	if suits {
		p := <-taken
		if p == nil || p.idle() {
			return p
		}
		taken <- p
	}
	go discard(taken)
	return nil
}

func (s *spare) take() chan *Process {
	next := s.next
	s.next = nil
	if next != nil {
		s.expiry.Stop()
	}
	return next
}

func (s *spare) drop() {
	s.mu.Lock()
	taken := s.take()
	s.mu.Unlock()
	if taken != nil {
		discard(taken)
	}
}

func discard(next chan *Process) {
	if p := <-next; p != nil {
		_ = p.Proxy.Close()
		p.Close()
	}
}

// idle reports whether the stage is still waiting to be told what to run.
func (p *Process) idle() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(proto.Descriptor(p.box.conn)), Events: unix.POLLIN}}, 0)
	return n == 0
}

// Rest ends the spare, and builds no more.
func (j *Jail) Rest() {
	j.spare.mu.Lock()
	j.spare.resting = true
	j.spare.mu.Unlock()
	j.spare.drop()
	j.spare.building.Wait()
}
