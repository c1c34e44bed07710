package ssh_test

import (
	"testing"

	"clawagent/test/internal/rig"
)

func TestPlainSSHNeedsNoProxyCommand(t *testing.T) {
	t.Parallel()
	s := newSite(rig.New(t))
	s.grant(`[{key: deploy, hosts: [USER@one.test]}]`)
	const ssh = `/usr/bin/ssh -F /dev/null -o StrictHostKeyChecking=yes -o UserKnownHostsFile="${CLAW_SOCK%/*}/ssh/known_hosts" `
	s.Open().Sh(ssh + `one.test 'echo $SERVER'`).OK().Prints("one\n")
}
