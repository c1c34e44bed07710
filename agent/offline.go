package agent

import (
	"errors"

	"clawagent/agent/internal/instance"
	"clawagent/agent/internal/offline"
	"clawagent/proto"
)

// DialRunning connects to the daemon, and starts none. It returns proto.ErrNoDaemon only if none runs.
func DialRunning() (*proto.Client, error) { return instance.Dial() }

// Dial connects to the daemon. Sessions must not escape a revoke, so it starts one for those that a stopped
// daemon left, and returns proto.ErrNoDaemon only if there is no session anywhere.
func Dial(configFlag string) (*proto.Client, error) {
	client, err := DialRunning()
	if !errors.Is(err, proto.ErrNoDaemon) {
		return client, err
	}
	needed, err := instance.Needed()
	if err != nil {
		return nil, err
	} else if !needed {
		return nil, proto.ErrNoDaemon
	}
	if err := Start(configFlag); err != nil {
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
	if err := Start(configFlag); err != nil {
		if done, failed := offline.Do(m, nil); done {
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
		if done, failed := offline.Do(request, reply); done {
			return failed
		}
	}
	return err
}
