package run

import (
	"maps"
	"slices"
	"time"

	"clawagent/internal/userdir"
	"clawagent/sandbox/guard"
)

// watchWorktrees tells of each work tree that the session makes where the user will not find it, as it appears.
// stop takes a last look.
func (p *plan) watchWorktrees() (stop func()) {
	if p.repository.Common == "" || p.grant.Session.Parent != "" {
		return func() {}
	}
	ended := make(chan struct{})
	go func() {
		for tick := time.Tick(250 * time.Millisecond); ; {
			select {
			case <-tick:
				p.announceWorktrees()
			case ended <- struct{}{}:
				return
			}
		}
	}()
	return func() {
		<-ended
		p.announceWorktrees()
	}
}

func (p *plan) announceWorktrees() {
	home := guard.Real(userdir.Home())
	now := p.repository.Worktrees()
	for _, own := range slices.Sorted(maps.Keys(now)) {
		dir := now[own]
		if dir == p.worktrees[own] || guard.WithinAny(dir, p.open()) || !exists(own+"/commondir") {
			continue
		}
		p.worktrees[own] = dir
		const cure = "make it in the workspace, as with `git worktree add .worktrees/NAME`, or start with --write and a folder for it"
		if kept := guard.Move(dir, home, p.grant.Home); guard.Within(dir, home) && exists(kept) {
			warn("the session made the worktree %q in its own home, so it is really at %q; to use it outside, %s\r", dir, kept, cure)
		} else if !exists(dir + "/.git") { // or it is the user's
			warn("the session made the worktree %q, which ends with it, though its commits are kept; to keep its files, %s\r", dir, cure)
		}
	}
}
