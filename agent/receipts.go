package agent

import (
	"io"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/internal/receipt"
	"clawagent/proto"
)

// In these functions a session is an id, a name, the unique start of an id, or "" for the latest.

// A Report is a session's receipt. It marshals to the JSON of `clawagent report`.
type Report receipt.Report

// ReportOf returns a session's report.
func ReportOf(session string) (*Report, error) {
	report, err := receipt.UserBook().Report(session)
	return (*Report)(report), err
}

// Text returns the report for a person: on one screen, or whole.
func (r *Report) Text(whole bool) string { return (*receipt.Report)(r).Text(whole) }

// Diff writes a session's changes to some paths, or to all. Remarks go to notes.
func Diff(out, notes io.Writer, session string, paths []string) error {
	return receipt.UserBook().Diff(out, notes, session, paths)
}

// UndoOptions say what Undo takes back.
type UndoOptions receipt.UndoOptions

// Undo takes back a session's changes to its workspace, and says what it does.
func Undo(out io.Writer, o UndoOptions) error {
	return receipt.UserBook().Undo(out, receipt.UndoOptions(o))
}

// Accept shows what a session had held, and puts it back if the person agrees.
func Accept(out io.Writer, session string, agree func(question string) bool) error {
	return receipt.UserBook().Accept(out, session, agree)
}

// Suggest returns, as YAML, the least profile that covers what some sessions did.
func Suggest(c *config.Config, sessions []string) (string, error) {
	return receipt.UserBook().Suggest(c, sessions)
}

// Finish completes a receipt in this process, for a claw-run that finds no daemon.
func Finish(m proto.Finish) (proto.Finished, error) { return receipt.UserBook().Finish(m) }

// A ListedSession is a session with what its receipt adds.
type ListedSession struct {
	proto.Session
	Command    []string   `json:"command"`
	StartedAt  time.Time  `json:"started_at,omitzero"`
	EndedAt    *time.Time `json:"ended_at"`
	ExitStatus *int       `json:"exit_status"`
}

// WithReceipts describes the live sessions and, if all is set, every other on record, oldest first.
func WithReceipts(live proto.Sessions, all bool) []ListedSession {
	book := receipt.UserBook()
	list := []ListedSession{}
	at := map[string]int{}
	for _, r := range book.Sessions(all) {
		at[r.ID] = len(list)
		list = append(list, ListedSession{
			Session: proto.Session{
				ID: r.ID, Name: r.Name, Profile: r.Profile, Parent: r.Parent, Workspace: r.Workspace,
				Tainted: r.Acts.Tainted, Tools: []string{}, Routes: []string{}, Egress: []string{},
			},
			Command:    append([]string{}, r.Command...),
			StartedAt:  r.Started,
			EndedAt:    r.EndedAt(),
			ExitStatus: r.Status.Pointer(),
		})
	}
	current := []ListedSession{}
	for _, s := range live {
		if _, known := at[s.ID]; !known {
			at[s.ID] = len(list)
			list = append(list, ListedSession{Command: []string{}})
		}
		list[at[s.ID]].Session = s
		current = append(current, list[at[s.ID]])
	}
	if all {
		return list
	}
	return current
}
