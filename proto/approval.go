package proto

import (
	"strings"
	"time"
)

// ListApprovals asks for the requests that await a person. The answer is one
// Approval for each, then Done. With Watch the caller counts as a person who is
// attached, and goes on to get each new Approval and each Settled.
type ListApprovals struct {
	Watch bool `json:"watch,omitempty"`
}

// An Approval is a request that awaits a person. Its texts are safe to print.
type Approval struct {
	ID      string    `json:"id"`
	Session string    `json:"session"`
	Name    string    `json:"name"`    // of the session
	Door    string    `json:"kind"`    // exec, http, ssh or hook
	Summary string    `json:"summary"` // the whole request
	Dir     string    `json:"cwd,omitempty"`
	Rule    string    `json:"rule"`
	Reason  string    `json:"reason"`
	Tainted bool      `json:"tainted"`
	Waiting bool      `json:"waiting"` // if not, its caller was refused and must try again
	AskedAt time.Time `json:"asked_at"`
	// Host is set if the request is about a host that the session does not list. Profile is then the session's.
	Host    string `json:"host,omitempty"`
	Profile string `json:"profile,omitempty"`
	// Partial means that not all of its body can be shown, so ChooseOnce is refused.
	Partial bool `json:"partial,omitempty"`
	// Outdated means that the session has been tainted since. A yes then only has the request judged again.
	Outdated bool `json:"outdated,omitempty"`
}

// Settled tells a watcher that an Approval is no longer listed.
type Settled struct {
	ID      string `json:"id"`
	Outcome string `json:"outcome,omitempty"` // such as "approved once on Telegram"; safe to print
}

// A Choice is what a person answers.
type Choice string

// The choices.
const (
	ChooseOnce   Choice = "once"   // this request
	ChooseRule   Choice = "rule"   // its rule, in its session
	ChooseDeny   Choice = "deny"   // not this request
	ChooseRevoke Choice = "revoke" // and end its session
)

// Answer settles an Approval, which comes back as it stood.
type Answer struct {
	ID     string        `json:"id"`
	Choice Choice        `json:"choice"`
	For    time.Duration `json:"for,omitempty"` // for ChooseRule; zero is the rest of the session
}

// ListGrants asks for the ApprovalGrants in force.
type ListGrants struct{}

// ApprovalGrants answers ListGrants.
type ApprovalGrants []ApprovalGrant

// An ApprovalGrant is a yes that is still in force.
type ApprovalGrant struct {
	ID        string    `json:"id"` // that of the Approval
	Session   string    `json:"session"`
	Rule      string    `json:"rule"`
	Once      bool      `json:"once"`                // it awaits one retry
	Summary   string    `json:"summary"`             // the request that it was given for, shortened
	ExpiresAt time.Time `json:"expires_at,omitzero"` // left out if it lasts as long as the session
}

// Withdraw ends a grant. The answer is Done.
type Withdraw struct {
	ID string `json:"id"`
}

func (ListApprovals) Kind() string  { return "list-approvals" }
func (Approval) Kind() string       { return "approval" }
func (Settled) Kind() string        { return "settled" }
func (Answer) Kind() string         { return "answer" }
func (ListGrants) Kind() string     { return "list-grants" }
func (ApprovalGrants) Kind() string { return "grants" }
func (Withdraw) Kind() string       { return "withdraw" }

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

// ChooseAlways is ChooseRule for a new host, which is also saved to the profile. Only a terminal offers it.
const ChooseAlways Choice = "always"

// Question is what a terminal asks about the request.
func (a Approval) Question() string {
	choices := "allow for this [s]ession, [d]eny, or [r]evoke the session? "
	if !a.Partial {
		choices = "allow [o]nce, " + choices
	}
	if a.Host != "" {
		return "allow [a]lways, " + choices
	}
	return choices
}

// Typed reads the answer to Question. It returns "" for any other line.
func (a Approval) Typed(line string) Choice {
	switch strings.ToLower(strings.TrimSpace(line)) {
	case "o", "once", "y":
		if !a.Partial {
			return ChooseOnce
		}
	case "s", "session":
		return ChooseRule
	case "d", "deny", "n":
		return ChooseDeny
	case "r", "revoke":
		return ChooseRevoke
	case "a", "always":
		if a.Host != "" {
			return ChooseAlways
		}
	}
	return ""
}

// A Channel is a way to ask a person who is not at this machine: ntfy, telegram or command.
type Channel struct {
	Name    string `json:"name"`
	Up      bool   `json:"up"`
	Problem string `json:"problem,omitempty"` // why it is down or, if it is up, what is unsafe; safe to print
}

// OfferDoor is the Door of an Approval that is no request, but an offer to publish a port. Only a
// claw-run's own terminal gets one. ChooseRule takes it.
const OfferDoor = "publish"
