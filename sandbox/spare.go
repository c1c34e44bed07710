package sandbox

import (
	"sync"
	"time"

	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// spareLife is how long an unused spare is kept.
const spareLife = 10 * time.Minute

// A spare is the jail for a session's next call, built ahead. It holds no secret, and is used once.
type spare struct {
	mu       sync.Mutex
	recipe   recipe        // of next
	next     chan *Process // yields it when it is built, or nil
	last     recipe        // of the last call
	expiry   *time.Timer
	resting  bool
	building sync.WaitGroup
}

// Expect builds the jail for a call ahead, unless there is a spare already.
func (j *Jail) Expect(c Call) {
	wanted := j.recipeFor(c)
	j.spare.mu.Lock()
	defer j.spare.mu.Unlock()
	if j.spare.next == nil {
		j.buildSpare(c, wanted)
	}
}

// takeSpare returns the spare if it suits the call, and starts to build the next.
func (j *Jail) takeSpare(c Call, wanted recipe) *Process {
	if c.Pinned != nil { // the copy belongs to this one call
		return nil
	}
	s := &j.spare
	s.mu.Lock()
	suits := wanted.equals(s.recipe)
	var taken chan *Process
	// One call of another kind does not cost the session its spare, but two in a row do.
	if suits || wanted.equals(s.last) {
		taken = s.take()
		j.buildSpare(c, wanted)
	}
	s.last = wanted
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

// buildSpare starts to build the spare. The caller holds its mutex.
func (j *Jail) buildSpare(c Call, wanted recipe) {
	s := &j.spare
	if s.resting {
		return
	}
	next := make(chan *Process, 1)
	s.recipe = wanted
	s.next = next
	s.expiry = time.AfterFunc(spareLife, s.drop)
	s.building.Go(func() {
		p, _ := wanted.build(c)
		next <- p
	})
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
