package backends

import (
	"context"
	"os"
)

// Variable returns the source of a secret in this process's own environment. No config can name one.
func Variable(name string) Source {
	return Source{key: "$" + name, from: ownVariable(name), local: true}
}

type ownVariable string

func (v ownVariable) fetch(context.Context, call) (secret, error) {
	return secret{value: trim(os.Getenv(string(v)))}, nil
}

func (ownVariable) paths(Options) paths { return paths{} }
