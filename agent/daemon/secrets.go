package daemon

import (
	"clawagent/agent/audit"
	"clawagent/proto"
)

func (d *daemon) lockSecrets(_ request, m proto.Lock) (proto.Message, error) {
	return proto.Done{}, d.lock.Lock(m.Password)
}

func (d *daemon) unlockSecrets(_ request, m proto.Unlock) (proto.Message, error) {
	return proto.Done{}, d.lock.Unlock(m.Password, m.StoreKey)
}

func (d *daemon) storeChanged(_ request, m proto.StoreChanged) (proto.Message, error) {
	d.secrets.DropMinted()
	d.secrets.Warm()
	d.record(audit.Record{Kind: audit.Config, Event: "store", Summary: m.Summary})
	return proto.Done{}, nil
}
