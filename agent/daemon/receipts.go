package daemon

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"clawagent/agent/session"
	"clawagent/agent/workspace/receipt"
	"clawagent/internal/printable"
	"clawagent/proto"
	"clawagent/sandbox/guard"
)

func (d *daemon) trackReceipts(ctx context.Context) {
	d.receipts = receipt.NewTracker(ctx, receipt.UserStore(), func(err error) {
		d.log.Warn().Err(err).Msg("a receipt")
	})
	d.records.Observe(d.receipts.Observe)
}

// program names what a session runs. Its arguments stay out of the log and its copies, as they may be a prompt.
func program(m proto.Open) string {
	if len(m.Command) == 0 {
		return ""
	}
	return filepath.Base(m.Command[0])
}

// openReceipt returns nil for a child, which is in the receipt of its outermost parent.
func (d *daemon) openReceipt(s *session.Session, m proto.Open) *receipt.Receipt {
	if s.Parent != nil {
		return nil
	}
	r := &receipt.Receipt{
		ID:         s.ID,
		Name:       s.Name,
		Profile:    s.Profile,
		Workspace:  s.Workspace,
		Command:    d.policy.MaskCommand(m.Command),
		Started:    time.Now(),
		Owner:      s.Owner,
		Unconfined: s.Launcher == proto.None,
	}
	d.receipts.Open(r)
	return r
}

// beginReceipt fails only for a session that must have its changes held.
func (d *daemon) beginReceipt(r *receipt.Receipt, s *session.Session, guards []proto.Guard, conn *proto.Conn) error {
	if r == nil {
		return nil
	}
	view := s.View()
	tell := func(text string) error { return conn.Send(proto.Notice{Message: printable.Text(text)}) }
	plan := receipt.Plan{Write: view.Scope.Write, Hold: view.Holds(), Snapshot: view.Snapshots(), Tell: tell}
	for _, g := range guards {
		if g.Hide && !r.Unconfined {
			plan.Hidden = append(plan.Hidden, guard.Real(g.Path))
		}
	}
	err := d.receipts.Begin(r, plan)
	switch {
	case err == nil:
		return nil
	case plan.Hold:
		return fmt.Errorf("no session is opened, because `hold` cannot keep its notes (%w); free some disk space, or see `clawagent doctor`", err)
	}
	return tell(fmt.Sprintf("this session has no receipt (%v); free some disk space", err))
}

func (d *daemon) finish(_ request, m proto.Finish) (proto.Message, error) {
	return d.receipts.Finish(m)
}
