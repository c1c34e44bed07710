package proto

import "time"

// Allow adds rights to a live session: all of them, or none. The answer is Allowed.
type Allow struct {
	Session string        `json:"session"` // its id, the start of its id, or its name
	Egress  []string      `json:"egress,omitempty"`
	Routes  []string      `json:"routes,omitempty"`
	Tools   []string      `json:"tools,omitempty"`
	Ports   []string      `json:"ports,omitempty"`
	Publish []string      `json:"publish,omitempty"`
	For     time.Duration `json:"for,omitempty"` // zero is the rest of the session
}

// Allowed answers Allow, with one grant for each right. Withdraw ends one.
type Allowed struct {
	Session Session        `json:"session"`
	Grants  ApprovalGrants `json:"grants"`
}

// Explain has the daemon log the dead ends that no door saw, such as a closed port inside. The answer is Done.
type Explain struct{}

func (Allow) Kind() string   { return "allow" }
func (Allowed) Kind() string { return "allowed" }
func (Explain) Kind() string { return "explain" }
