package hook

import (
	"slices"

	"clawagent/agent/audit"
	"clawagent/agent/config"
	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// HostStarts notes that an agent host is about to run.
func (a *Attachment) HostStarts(host string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.Contains(a.started, host) {
		a.started = append(a.started, host)
	}
}

// ReportUnhooked is for the end of a session. It logs each agent host that ran, if no hook call came.
func (a *Attachment) ReportUnhooked() {
	a.mu.Lock()
	started := slices.Clone(a.started)
	a.mu.Unlock()
	if a.heard.Load() {
		return
	}
	for _, host := range started {
		_, _ = a.Policy.Write(audit.Record{
			Kind: audit.Session, Session: a.session.ID, Event: "unhooked", Agent: host,
			Summary: host + " ran with no hook call",
			Reason:  "if it used tools, they were not checked; run `clawagent doctor` in " + a.session.Workspace,
		})
	}
}

// Heard notes that a hook has called.
func (a *Attachment) Heard() { a.heard.Store(true) }

// CatchUp taints the session if its hook has left word of a result that it could not have scanned.
func (a *Attachment) CatchUp() {
	if a.session.Err() != nil {
		return
	}
	box := a.session.Sandbox()
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	dir, err := unix.Openat2(proto.Descriptor(box.Root), box.Dir, &how)
	if err != nil {
		return
	}
	defer unix.Close(dir)
	var st unix.Stat_t
	if unix.Fstatat(dir, proto.UnreadFile, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return
	}
	// The word stays until the taint is set, so that a call at the same moment cannot slip between.
	a.unscanned(audit.Record{Reason: "a result could not be scanned, since the daemon did not answer"})
	_ = unix.Unlinkat(dir, proto.UnreadFile, 0)
}

// Answered logs how an "ask" ended that the host put to its own user.
func (a *Attachment) Answered(pid int, m proto.HostAnswer) (proto.Verdict, error) {
	s := a.session
	if err := s.Err(); err != nil {
		return proto.Verdict{}, err
	}
	record := audit.Record{
		Kind: audit.Hook, Session: s.ID, Event: "answer", Agent: m.Call.Host, Tool: m.Call.Tool, Cwd: m.Call.Dir,
		CallerPID: pid, Summary: a.engine().Assess(m.Call).Summary, Decision: config.Deny.String(),
	}
	switch m.Answer {
	case "allow":
		record.Decision = config.Allow.String()
		record.By = "agent-host"
		record.Reason = "the host reports that its user approved it"
	case "deny":
		record.By = "agent-host"
		record.Reason = "the host reports that its user denied it"
	default:
		record.Reason = "the host reports that nobody answered"
	}
	if record.By != "" {
		a.Policy.Desk.AnsweredInChat(s, m.Approval, m.Answer == "allow")
	}
	_, err := a.Policy.Write(record)
	return proto.Verdict{Effect: config.Allow.String()}, err
}
