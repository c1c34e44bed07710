package backends

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"clawagent/internal/userdir"
)

// programTTL is how long a value with no expiry serves, where the program that gives it is slow to start.
const programTTL = 5 * time.Minute

// An awsProfile is a profile of the aws CLI, which knows SSO, roles and credential_process, and renews them.
type awsProfile string

var awsCLI = helper{program: "aws", setting: "a command: source", prefix: "AWS_"}

func (name awsProfile) fetch(ctx context.Context, c call) (secret, error) {
	text, err := awsCLI.run(ctx, c.Options,
		"configure", "export-credentials", "--format=process", "--profile="+string(name))
	if err != nil {
		return secret{}, advise(err, "run `aws sso login` if the profile uses SSO, "+
			"or else `aws configure export-credentials` to see why; it needs aws 2.9 or later")
	}
	return secret{value: trim(text)}, nil
}

// The config file is among them because it may hold keys too, and names programs to run.
func (awsProfile) paths(Options) paths {
	dir := userdir.Expand("~/.aws")
	return paths{programs: []string{awsCLI.path()}, files: []string{
		cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), dir+"/credentials"),
		cmp.Or(os.Getenv("AWS_CONFIG_FILE"), dir+"/config"),
		dir,
	}}
}

// AWSKeys returns a source that gives ID:SECRET or ID:SECRET:TOKEN,
// from one that gives that or what a credential_process prints.
func AWSKeys(s Source) Source {
	s.key += " as AWS keys"
	s.awsKeys = true
	return s
}

func readAWSKeys(got secret) (secret, error) {
	parts := strings.SplitN(trim(got.value), ":", 3)
	var process struct {
		AccessKeyID, SecretAccessKey, SessionToken string
		Expiration                                 time.Time
	}
	if strings.HasPrefix(parts[0], "{") {
		parts = nil
		if json.Unmarshal([]byte(trim(got.value)), &process) == nil {
			parts = []string{process.AccessKeyID, process.SecretAccessKey, process.SessionToken}
		}
	}
	if len(parts) < 2 || slices.Contains(parts[:2], "") || strings.ContainsAny(strings.Join(parts, ""), " \t\r\n") {
		return secret{}, errors.New(
			"the value is neither ID:SECRET[:TOKEN] nor the JSON of a credential_process; correct its source")
	}
	return secret{
		value:   strings.TrimSuffix(strings.Join(parts, ":"), ":"),
		expires: cmp.Or(process.Expiration, got.expires),
		parts:   parts[1:],
	}, nil
}

// An awsKeyPair has a key's id and its secret in two places.
type awsKeyPair struct{ id, secret Source }

// AWSKeyPair joins two sources into one that gives ID:SECRET.
func AWSKeyPair(id, secret Source) Source {
	return Source{
		key:     id.key + " with " + secret.key,
		from:    awsKeyPair{id, secret},
		local:   id.local && secret.local,
		ttl:     max(id.ttl, secret.ttl),
		options: secret.options,
	}
}

func (pair awsKeyPair) fetch(ctx context.Context, c call) (secret, error) {
	id, err := pair.id.fetch(ctx, c)
	if err != nil {
		return secret{}, fmt.Errorf("key_id: %w", err)
	}
	key, err := pair.secret.fetch(ctx, c)
	return secret{value: trim(id.value) + ":" + trim(key.value)}, err
}

func (pair awsKeyPair) paths(Options) paths {
	return paths{slices.Concat(Files(pair.id), Files(pair.secret)), slices.Concat(Programs(pair.id), Programs(pair.secret))}
}
