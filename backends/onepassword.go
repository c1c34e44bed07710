package backends

import (
	"cmp"
	"context"
	"errors"
	"strings"
)

// An opRead holds the arguments with which 1Password's op prints a field or an item.
type opRead []string

func parseOp(place string, wholeItem bool) (opRead, error) {
	reference, ok := strings.CutPrefix(place, "//")
	parts := strings.Split(reference, "/")
	switch {
	case !ok || len(parts) < 2 || len(parts) == 2 && !wholeItem || parts[0] == "" || parts[1] == "":
		return nil, errors.New("write a 1Password reference as op://VAULT/ITEM/FIELD")
	case !wholeItem:
		return opRead{"read", "op:" + place}, nil
	case strings.HasPrefix(parts[1], "-"):
		return nil, errors.New("op would take this item for a flag; use its id")
	}
	return opRead{"item", "get", parts[1], "--vault", parts[0], "--format", "json"}, nil
}

func (o Options) op() (helper, input) {
	return helper{program: cmp.Or(o.OpBinary, "op"), setting: "proxy.op_binary"},
		input{
			"op-service-account-token",
			cmp.Or(o.OpTokenFile, "/etc/openclaw/1password.token"),
			"OP_SERVICE_ACCOUNT_TOKEN",
		}
}

func (args opRead) fetch(ctx context.Context, c call) (secret, error) {
	op, in := c.op()
	token, err := in.read()
	if err != nil {
		return secret{}, err
	}
	op.env = []string{in.variable + "=" + token}
	value, err := op.run(ctx, c.Options, args...)
	return secret{
		value: trim(value),
	}, advise(err, "check the reference, and that the service account may read its vault")
}

func (opRead) paths(o Options) paths {
	op, in := o.op()
	return paths{in.files(), []string{op.path()}}
}
