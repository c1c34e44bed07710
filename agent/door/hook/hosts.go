package hook

import (
	"slices"

	"clawagent/agent/audit"
	"clawagent/agent/policy/rule"
	"clawagent/agent/setup/hosts"
	"clawagent/proto"
	"clawagent/sandbox/worker"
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

// Answered logs how an "ask" ended that the host put to its own user.
func (a *Attachment) Answered(pid int, m proto.HostAnswer) (proto.Verdict, error) {
	s := a.session
	if err := s.Err(); err != nil {
		return proto.Verdict{}, err
	}
	record := audit.Record{
		Kind: audit.Hook, Session: s.ID, Event: "answer", Agent: m.Call.Host, Tool: m.Call.Tool, Cwd: m.Call.Dir,
		CallerPID: pid, Decision: rule.Deny.String(),
	}
	if call, err := assessJob.Run(s.Context(), a.worker, a.request(m.Call)); err == nil {
		record.Summary = call.Summary
	}
	switch m.Answer {
	case "allow":
		record.Decision = rule.Allow.String()
		record.By = "agent-host"
		record.Reason = "the host reports that its user approved it"
	case "deny":
		record.By = "agent-host"
		record.Reason = "the host reports that its user denied it"
	default:
		record.Reason = "the host reports that nobody answered"
	}
	if record.By != "" {
		a.Policy.Approvals.AnsweredInChat(s, m.Approval, m.Answer == "allow")
	}
	_, err := a.Policy.Write(record)
	return proto.Verdict{Effect: rule.Allow.String()}, err
}

// Silenced returns each reason why a host that starts in the session would run none of our hooks.
// It depends on the project's own settings, so the worker reads those.
func (a *Attachment) Silenced(m proto.HostStart) []string {
	reasons, err := silencedJob.Run(a.session.Context(), a.worker, hostStart{m, a.session.Workspace})
	if err != nil {
		return []string{"its settings could not be read, because " + err.Error()}
	}
	return reasons
}

type hostStart struct {
	proto.HostStart
	Workspace string
}

var silencedJob = worker.Define("gate.silenced", engineTimeout, func(m hostStart) ([]string, error) {
	host, _ := hosts.ByProgram(m.Program)
	sight := hosts.Sight{Root: worker.Root(), Dir: m.Dir, Workspace: m.Workspace, Args: m.Flags, Variables: m.Variables}
	return append(host.Silenced(sight), host.Misplaced(sight)), nil
})
