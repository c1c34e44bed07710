package lifecycle

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"clawagent/agent/config"
	"clawagent/internal/atomicfile"
	"clawagent/proto"
)

// weekTurn keeps two of a profile's sessions from both taking one week's turn.
var weekTurn sync.Mutex

// weekOf names a week by its start, on Sunday at 00:00 UTC.
func weekOf(t time.Time) string {
	t = t.UTC()
	return "v1 " + t.AddDate(0, 0, -int(t.Weekday())).Format(time.DateOnly) + "\n"
}

func (l *Runner) hasWeekly() bool {
	return l.session.Parent == nil && len(l.session.View().Lifecycle([]proto.Event{proto.Weekly})) > 0
}

// fireWeekly runs the weekly steps, unless a session of the profile has run them this week.
func (l *Runner) fireWeekly() {
	if !l.hasWeekly() {
		return
	}
	weekTurn.Lock()
	defer weekTurn.Unlock()
	path := filepath.Join(config.StateDir(), "weekly", l.session.Profile)
	week := weekOf(time.Now())
	if last, _ := os.ReadFile(path); string(last) == week {
		return
	}
	if _, err := l.fire(proto.Weekly); err != nil {
		return
	}
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // the write reports it
	if err := atomicfile.Write(path, []byte(week)); err != nil {
		l.log.Warn().Err(err).Msg("cannot note that this week's lifecycle tools have run")
	}
}

// watchWeeks serves a session that outlasts a week. It looks at the clock, because a timer would not count a suspend.
func (l *Runner) watchWeeks() {
	for tick := time.Tick(10 * time.Minute); ; {
		select {
		case <-tick:
			l.fireWeekly()
		case <-l.session.Context().Done():
			return
		}
	}
}
