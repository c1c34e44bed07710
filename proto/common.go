package proto

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
)

// Hello is the daemon's first message on every connection.
type Hello struct {
	Version int    `json:"version"`
	Nonce   []byte `json:"nonce"`
}

// Done answers a request that has nothing to report.
type Done struct{}

// Notice tells the caller what a request is waiting for.
type Notice struct {
	Message string `json:"message"`
}

// GetToken asks a session socket for the token, which comes as a descriptor with Done.
type GetToken struct{}

// Whoami asks a session socket for its Session.
type Whoami struct{}

func (Hello) Kind() string    { return "hello" }
func (Done) Kind() string     { return "done" }
func (Notice) Kind() string   { return "notice" }
func (GetToken) Kind() string { return "token" }
func (Whoami) Kind() string   { return "whoami" }

// Words are arguments or variables, which unlike JSON strings need not be
// UTF-8. They travel as base64 of the words, each ended by a NUL, so none can hold one.
type Words []string

// MarshalText implements encoding.TextMarshaler.
func (w Words) MarshalText() ([]byte, error) {
	var joined []byte
	for _, word := range w {
		if strings.Contains(word, "\x00") {
			return nil, errors.New("an argument or variable holds a NUL byte")
		}
		joined = append(append(joined, word...), 0)
	}
	return base64.StdEncoding.AppendEncode(nil, joined), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (w *Words) UnmarshalText(text []byte) error {
	joined, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	words := strings.Split(string(joined), "\x00")
	if words[len(words)-1] != "" {
		return errors.New("the last word is not ended")
	}
	*w = words[:len(words)-1]
	return nil
}

// Why asks, from inside a session, for its last refusal.
type Why struct{}

// Explanation answers Why.
type Explanation struct {
	// Record is the refusal as the audit log has it, less what is for the user alone. It is left out if there is none.
	Record json.RawMessage `json:"record,omitempty"`
	// Ports is a record on connections to local ports that the session lacks, if it has made any.
	Ports json.RawMessage `json:"ports,omitempty"`
	// Withheld names the variables that did not enter the session.
	Withheld []string `json:"withheld,omitempty"`
}

func (Why) Kind() string         { return "why" }
func (Explanation) Kind() string { return "because" }

// Lacks puts on record, from inside a session, that ping or docker is about to fail. The answer is the reason, as an Error.
type Lacks struct {
	Program string `json:"program"`
}

func (Lacks) Kind() string { return "lacks" }
