package backends

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"
)

// An ageFile holds a secret that is encrypted to the configured identity.
type ageFile string

func (o Options) ageIdentity() input {
	return input{unit: "age-identity", file: cmp.Or(o.AgeIdentityFile, "/etc/openclaw/age-identity")}
}

func (path ageFile) fetch(_ context.Context, c call) (secret, error) {
	keys, err := c.ageIdentity().read()
	if err != nil {
		return secret{}, fmt.Errorf("proxy.age_identity_file: %w", err)
	}
	identities, err := age.ParseIdentities(strings.NewReader(keys))
	if err != nil { // which may quote the key
		return secret{}, fmt.Errorf(
			"the identity for %s is not as age-keygen writes it; use one with no passphrase or plugin", path)
	}
	sealed, err := readPrivate(string(path), true)
	if err != nil {
		return secret{}, err
	}
	text, err := decrypt(sealed, identities...)
	if err != nil { // which quotes the file, and that may be in the clear
		return secret{}, fmt.Errorf("%s is not an age file for the configured identity; encrypt it again with `age -r`",
			path)
	}
	return secret{value: trim(text)}, nil
}

func (path ageFile) paths(o Options) paths {
	return paths{files: append(o.ageIdentity().files(), string(path))}
}

func decrypt(sealed string, identities ...age.Identity) (string, error) {
	var r io.Reader = strings.NewReader(sealed)
	if text := trim(sealed); strings.HasPrefix(text, armor.Header) {
		r = armor.NewReader(strings.NewReader(text))
	}
	r, err := age.Decrypt(r, identities...)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(r)
	return string(text), err
}

func encrypt(text string, to age.Recipient) (string, error) {
	var sealed strings.Builder
	w, err := age.Encrypt(&sealed, to)
	if err != nil {
		return "", err
	}
	if _, err := io.WriteString(w, text); err != nil {
		return "", err
	}
	err = w.Close()
	return sealed.String(), err
}
