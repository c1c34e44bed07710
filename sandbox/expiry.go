package sandbox

import (
	"os"
	"time"

	"clawagent/proto"

	"golang.org/x/sys/unix"
)

// expiryGrace is how long a command has between SIGTERM and SIGKILL.
const expiryGrace = 5 * time.Second

// killOnExpiry ends the command if its session expires. A revoke does not end it,
// or its supervisor would start it again with a new session.
func (b *box) killOnExpiry(daemon *daemonLink, stage *os.File) {
	<-daemon.ended
	if !daemon.expired.Load() {
		return
	}
	time.AfterFunc(expiryGrace, func() { _ = unix.PidfdSendSignal(proto.Descriptor(stage), unix.SIGKILL, nil, 0) })
	_ = b.conn.Send(proto.Signal{Number: int(unix.SIGTERM), Group: true})
}
