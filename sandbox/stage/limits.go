package stage

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// SpareTasks are beyond MaxTasks, so that a command which has used up its own does not leave the stage without a thread.
const SpareTasks = 32

// limit sets what holds without a cgroup, and says in Ready what does.
func (s *stage) limit(ready *Ready) {
	ready.FirstToKill = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) == nil
	if s.MaxTasks == 0 {
		return
	}
	// The kernel counts a user's tasks in each user namespace. In the host's, those outside would count too.
	users, err := os.ReadFile("/proc/self/uid_map")
	var now unix.Rlimit
	if err != nil || strings.Contains(string(users), "4294967295") || unix.Getrlimit(unix.RLIMIT_NPROC, &now) != nil {
		s.MaxTasks = 0
		return
	}
	s.MaxTasks = min(s.MaxTasks, now.Cur)
	s.allTasks = min(s.MaxTasks+SpareTasks, now.Max)
	ready.MaxTasks = s.MaxTasks
}

// limitTasks sets the limit that the command inherits. The stage calls the result once it has started that.
func (s *stage) limitTasks() (spare func(), err error) {
	if s.allTasks == 0 {
		return func() {}, nil
	}
	set := func(most uint64) error {
		return unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: most, Max: s.allTasks})
	}
	return func() { _ = set(s.allTasks) }, set(s.MaxTasks)
}

// watch looks each second at the limits whose hits the kernel does not count. The result looks once more, and returns those hit.
func (s *stage) watch() func() []proto.Limit {
	if !s.Session || !s.Confined {
		return func() []proto.Limit { return nil }
	}
	result := make(chan []proto.Limit)
	last := make(chan struct{})
	go func() {
		var hit []proto.Limit
		for more := true; more; hit = proto.KnownLimits(append(hit, s.reached()...)) {
			select {
			case <-time.After(time.Second):
			case <-last:
				more = false
			}
		}
		result <- hit
	}()
	return func() []proto.Limit {
		close(last)
		return <-result
	}
}

func (s *stage) reached() (hit []proto.Limit) {
	if slices.ContainsFunc(s.Sized, isFull) {
		hit = append(hit, proto.LimitTmp)
	}
	const justEnded = 4 // such as the shell that could not fork
	if s.MaxTasks > 0 && countTasks()+justEnded >= s.MaxTasks {
		hit = append(hit, proto.LimitProcesses)
	}
	return hit
}

func isFull(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && fs.Blocks > 0 && fs.Bavail == 0
}

func countTasks() (n uint64) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		var st unix.Stat_t
		if unix.Stat(process+"/task", &st) == nil {
			n += uint64(st.Nlink) - 2 //nolint:unconvert // its type differs between systems
		}
	}
	return n
}
