package daemon

import (
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// timerSlack is how late the kernel may end a sleep of the daemon's.
const timerSlack = 2 * time.Millisecond

// tuneRuntime fits Go's runtime to many small requests. Call the result when the daemon stops.
func tuneRuntime() (done func()) {
	// Each request would wake the runtime's monitor thread, which then polls every 20 µs. With slack it sleeps on.
	// A build with cgo refuses this, and is only slower for it.
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0)

	// The collector waits for as much garbage as there is live heap, and with the daemon's own
	// would run every hundred requests. This is never touched, so it takes no memory itself.
	ballast := make([]byte, 8<<20)
	return func() { runtime.KeepAlive(ballast) }
}
