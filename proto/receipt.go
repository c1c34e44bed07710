package proto

// Finish completes a session's receipt. Its claw-run sends it to the control socket once the sandbox is gone.
type Finish struct {
	Session string `json:"session"`
	Status  *int   `json:"status,omitempty"` // the command's, if it ran
}

// Finished answers Finish. Its texts are safe to print.
type Finished struct {
	Summary string `json:"summary"`
	// Warning names what the session left to run outside, if anything.
	Warning string `json:"warning,omitempty"`
}

func (Finish) Kind() string   { return "finish" }
func (Finished) Kind() string { return "finished" }
