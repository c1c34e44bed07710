// Package control is how the command line reaches the daemon, and revokes or locks when none can start.
package control

import (
	"errors"

	"clawagent/agent/daemon/instance"
	"clawagent/agent/daemon/lock"
	"clawagent/proto"
)

// Dial connects to the daemon. Sessions must not escape a revoke, so it starts one for those that a stopped
// daemon left, and returns proto.ErrNoDaemon only if there is no session anywhere.
func Dial(configFlag string) (*proto.Client, error) {
	client, err := instance.Dial()
	if !errors.Is(err, proto.ErrNoDaemon) {
		return client, err
	}
	needed, err := instance.Needed()
	if err != nil {
		return nil, err
	} else if !needed {
		return nil, proto.ErrNoDaemon
	}
	if err := instance.Start(configFlag); err != nil {
		return nil, err
	}
	if client, err = proto.DialControl(); errors.Is(err, proto.ErrNoDaemon) {
		return nil, errors.New("the daemon stopped just now; try again")
	}
	return client, err
}

// Revoke ends sessions. It needs no valid config: if no daemon can start, it drops the sessions that wait for one.
func Revoke(configFlag string, m proto.Revoke) (proto.Revoked, error) {
	revoked := proto.Revoked{}
	err := insist(configFlag, m, &revoked)
	return revoked, err
}

// Lock locks the secrets, for the next daemon too. Like Revoke, it needs no valid config.
func Lock(configFlag string, m proto.Lock) error {
	if err := instance.Start(configFlag); err != nil {
		if done, failed := withoutDaemon(m, nil); done {
			return failed
		}
		return err
	}
	return insist(configFlag, m, &proto.Done{})
}

func insist(configFlag string, request, reply proto.Message) error {
	client, err := Dial(configFlag)
	if err == nil {
		defer client.Close()
		_, err = client.Call(request, reply)
		return err
	}
	if needed, elsewhere := instance.Needed(); elsewhere != nil {
		return elsewhere
	} else if _, locks := request.(proto.Lock); needed || locks {
		if done, failed := withoutDaemon(request, reply); done {
			return failed
		}
	}
	return err
}

// LockHasPassword reports whether unlocking needs a password.
func LockHasPassword() bool {
	dir, err := proto.RuntimeDir()
	return err == nil && lock.HasPassword(dir)
}
