package proto

// Diagnose asks the daemon to try, with its own environment, what requests would need.
type Diagnose struct{}

// Diagnosis answers Diagnose. Each result is an error's text, or "" if the thing works.
type Diagnosis struct {
	Programs    string            `json:"programs"` // the daemon's folder
	State       string            `json:"state"`    // the folder of its audit log
	Jail        string            `json:"jail"`
	Buttons     bool              `json:"buttons"` // it reaches a notification server that has them
	Tools       map[string]string `json:"tools"`
	Credentials map[string]string `json:"credentials"`

	Databases map[string]DatabaseLogin `json:"databases,omitempty"`
	Channels  []Channel                `json:"channels,omitempty"` // each has been sent a test
}

func (Diagnose) Kind() string  { return "diagnose" }
func (Diagnosis) Kind() string { return "diagnosis" }
