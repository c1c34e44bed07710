package proto

// Exec asks a session socket to run a tool.
type Exec struct {
	Tool     string   `json:"tool"`
	Args     Words    `json:"args"`
	Dir      []byte   `json:"dir"`
	Env      Words    `json:"env"` // NAME=value; the daemon keeps what the tool's config accepts
	Terminal Terminal `json:"terminal"`
	Merged   bool     `json:"merged,omitempty"` // stderr is the same file as stdout, so one pipe keeps their order
	Umask    *int     `json:"umask,omitempty"`
}

// Terminal says which of the caller's stdin, stdout and stderr are a terminal.
type Terminal struct {
	Streams [3]bool `json:"streams"`
	Size    Resize  `json:"size"`
}

// Any reports whether the caller has a terminal at all.
func (t Terminal) Any() bool { return t.Streams != [3]bool{} }

// Interactive reports whether keys and screen are both the terminal, so that it can be taken over.
func (t Terminal) Interactive() bool { return t.Streams[0] && t.Streams[1] }

// Started says that the tool runs. It carries the far end of one pipe for each
// stream that is listed, in that order.
type Started struct {
	Streams []Stream `json:"streams"`
}

// A Stream names a pipe in Started.
type Stream string

// The streams. Keys and Screen stand for whichever of the three are a terminal.
const (
	Stdin  Stream = "stdin"
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
	Keys   Stream = "keys"
	Screen Stream = "screen"
)

// Signal passes a signal on to the running program.
type Signal struct {
	Number int  `json:"number"`
	Group  bool `json:"group,omitempty"` // to its whole process group
}

// Resize gives the terminal's size.
type Resize struct {
	Rows uint16 `json:"rows"`
	Cols uint16 `json:"cols"`
}

// Stopped says that the program was suspended. SIGCONT resumes it.
type Stopped struct{}

// Exited gives the program's exit status, or 128+N if signal N ended it.
type Exited struct {
	Status int     `json:"status"`
	Hit    []Limit `json:"hit,omitempty"` // from a session's stage
}

func (Exec) Kind() string    { return "exec" }
func (Started) Kind() string { return "started" }
func (Signal) Kind() string  { return "signal" }
func (Resize) Kind() string  { return "resize" }
func (Stopped) Kind() string { return "stopped" }
func (Exited) Kind() string  { return "exited" }
