package session

import (
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

var maxDescriptors = sync.OnceValue(func() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, 1<<30))
})

// Share lowers a limit on work that holds descriptors, where the daemon has so few that one session could take all.
func Share(limit int) int { return min(limit, maxDescriptors()/8) }

var errCrowded = fmt.Errorf(
	"%w: the sessions hold half of the files that the daemon may open; close some connections, "+
		"or raise `ulimit -Hn` and restart the daemon", ErrBusy)

// unchecked is how many more calls of Room need not look, since the limit was far off at the last look.
var unchecked atomic.Int64

// Room fails when the sessions together must take no more descriptors. The other half
// is for what their work goes on to open, and for a revoke.
func Room() error {
	if unchecked.Add(-1) >= 0 {
		return nil
	}
	// A new descriptor gets the lowest number that is free.
	fd, err := unix.FcntlInt(2, unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		_ = unix.Close(fd)
	}
	if err == unix.EMFILE || fd >= maxDescriptors()/2 {
		return errCrowded
	}
	unchecked.Store(int64(min((maxDescriptors()/2-fd)/64, 64)))
	return nil
}
