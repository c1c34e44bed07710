package backends

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"clawagent/internal/userdir"
)

// A vaultPath is a secret in a key-value engine of HashiCorp Vault.
type vaultPath string

func (o Options) vault() helper {
	h := helper{program: cmp.Or(o.VaultBinary, "vault"), setting: "proxy.vault_binary", prefix: "VAULT_"}
	for name, value := range map[string]string{"ADDR": o.VaultAddr, "NAMESPACE": o.VaultNamespace, "CACERT": o.VaultCACert} {
		if value != "" {
			h.env = append(h.env, "VAULT_"+name+"="+value)
		}
	}
	if o.VaultSkipVerify != nil {
		h.env = append(h.env, "VAULT_SKIP_VERIFY="+map[bool]string{false: "0", true: "1"}[*o.VaultSkipVerify])
	}
	return h
}

func (o Options) vaultTokenFile() string {
	return cmp.Or(o.VaultTokenFile, os.Getenv("VAULT_TOKEN_FILE"))
}

func (path vaultPath) fetch(ctx context.Context, c call) (secret, error) {
	vault := c.vault()
	// vault has no setting of its own for a token file.
	if file := c.vaultTokenFile(); file != "" {
		token, err := readPrivate(file, false)
		if err != nil {
			return secret{}, fmt.Errorf("proxy.vault_token_file: %w", err)
		}
		vault.env = append(vault.env, "VAULT_TOKEN="+trim(token))
	}
	text, err := vault.run(ctx, c.Options, "kv", "get", "-format=json", "--", string(path))
	switch {
	case said(err, "No value found"):
		return secret{}, fmt.Errorf("vault has nothing at %s; correct the source", path)
	case said(err, "Code: 403"):
		return secret{}, errors.New("vault refuses the token; run `vault login`, or renew proxy.vault_token_file")
	case err != nil:
		return secret{}, advise(err, "check proxy.vault_addr, and try `vault status`")
	}
	var reply struct{ Data json.RawMessage }
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &reply) != nil || json.Unmarshal(reply.Data, &fields) != nil {
		return secret{}, errors.New("vault did not print a secret as JSON; check proxy.vault_binary")
	}
	if fields["data"] != nil && fields["metadata"] != nil { // version 2 of the engine
		reply.Data = fields["data"]
	}
	if string(reply.Data) == "null" {
		return secret{}, fmt.Errorf("the latest version of %s is deleted; put a new one", path)
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, reply.Data)
	return secret{value: compact.String()}, err
}

func (vaultPath) paths(o Options) paths {
	return paths{
		[]string{o.vaultTokenFile(), userdir.Expand("~/.vault-token"), os.Getenv("VAULT_CLIENT_KEY")},
		[]string{o.vault().path()},
	}
}
