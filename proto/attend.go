package proto

import "time"

// Attend offers the terminal of the caller's own session as a place to answer. It goes to the control
// socket, which takes it only from a claw-run that was started outside every session.
//
// The answer is Done. The caller then gets an Approval for each request of the session and its children,
// an Expiring before the session ends, and a Settled when either is over. It may send an Answer to any
// of them, and gets a Notice if that fails.
type Attend struct{}

// Expiring warns that a session is about to end. ChooseExtend answers it.
type Expiring struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
}

// The choices that answer a warning, and no Approval.
const (
	ChooseExtend  Choice = "extend"  // give the session another hour
	ChooseUntaint Choice = "untaint" // clear its taint
)

func (Attend) Kind() string   { return "attend" }
func (Expiring) Kind() string { return "expiring" }
