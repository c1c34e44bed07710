package proto

// A Channel is a way to ask a person who is not at this machine: ntfy, telegram or command.
type Channel struct {
	Name    string `json:"name"`
	Up      bool   `json:"up"`
	Problem string `json:"problem,omitempty"` // why it is down or, if it is up, what is unsafe; safe to print
}
