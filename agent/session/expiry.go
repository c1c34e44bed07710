package session

import (
	"os"
	"sync/atomic"
	"time"

	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// clock is the time since boot. Unlike Go's own timers it counts time spent
// suspended, and unlike the wall clock nobody sets it back.
const clock = unix.CLOCK_BOOTTIME

// A reading is what the clock said in one millisecond of the wall clock.
type reading struct {
	wall   int64
	uptime time.Duration
}

var lastReading atomic.Pointer[reading]

// uptime reads the clock. That takes a system call, so a reading serves until the wall clock has moved.
func uptime() time.Duration {
	wall := time.Now().UnixMilli()
	if last := lastReading.Load(); last != nil && last.wall == wall {
		return last.uptime
	}
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now)
	lastReading.Store(&reading{wall, time.Duration(now.Nano())})
	return time.Duration(now.Nano())
}

// remaining returns how long the session has left, which is no longer than its parent has.
func (s *Session) remaining() time.Duration {
	s.mu.Lock()
	now := s.table.now()
	if s.Renew {
		s.state.Deadline = max(s.state.Deadline, now+s.TTL)
	}
	left := s.state.Deadline - now
	s.mu.Unlock()
	if s.Parent != nil {
		return min(left, s.Parent.remaining())
	}
	return left
}

// Extend moves the expiry later.
func (s *Session) Extend(by time.Duration) {
	s.change(func(st *state) { st.Deadline += by })
}

func newTimer() (*os.File, error) {
	fd, err := unix.TimerfdCreate(clock, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	return os.NewFile(uintptr(fd), "expiry"), nil
}

// expire ends the session when its time is up. It returns when the timer is closed.
func (s *Session) expire() {
	for !s.Renew && s.Err() == nil {
		left := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(s.remaining(), 1)))}
		s.mu.Lock() // keeps the timer open
		_ = unix.TimerfdSettime(proto.Descriptor(s.timer), 0, &left, nil)
		s.mu.Unlock()
		if _, err := s.timer.Read(make([]byte, 8)); err != nil {
			return
		}
	}
}
