// Package kubeconfig reads one context from kubectl's config files.
package kubeconfig

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Context is a user at a cluster. Its paths are absolute.
type Context struct {
	Name      string
	Namespace string
	Cluster   Cluster
	User      User
}

// A Cluster is an API server.
type Cluster struct {
	Server     string `yaml:"server"`
	ServerName string `yaml:"tls-server-name"`
	CAFile     string `yaml:"certificate-authority"`
	CAData     string `yaml:"certificate-authority-data"`
	Insecure   bool   `yaml:"insecure-skip-tls-verify"`

	Other map[string]yaml.Node `yaml:",inline"`
}

// A User has one way to sign in.
type User struct {
	Token     string `yaml:"token"`
	TokenFile string `yaml:"tokenFile"`
	CertFile  string `yaml:"client-certificate"`
	CertData  string `yaml:"client-certificate-data"`
	KeyFile   string `yaml:"client-key"`
	KeyData   string `yaml:"client-key-data"`
	Exec      *Exec  `yaml:"exec"`

	Impersonation `yaml:",inline"`
	Other         map[string]yaml.Node `yaml:",inline"`
}

// An Impersonation is whom the server is to take a user for.
type Impersonation struct {
	As     string              `yaml:"as" json:"as,omitempty"`
	UID    string              `yaml:"as-uid" json:"as-uid,omitempty"`
	Groups []string            `yaml:"as-groups" json:"as-groups,omitempty"`
	Extra  map[string][]string `yaml:"as-user-extra" json:"as-user-extra,omitempty"`
}

// An Exec is a plugin that prints a credential.
type Exec struct {
	APIVersion string `yaml:"apiVersion"`
	Command    string
	Args       []string
	Env        []struct{ Name, Value string }
}

type entry struct {
	Name    string
	Cluster Cluster
	User    User
	Context struct{ Cluster, User, Namespace string }
}

// Load returns the named context of some files, or with no name the current one. As for kubectl,
// a missing file is passed over, and the first file that has a name decides what it stands for.
func Load(paths []string, read func(path string) ([]byte, error), name string) (Context, error) {
	var contexts, clusters, users []entry
	for _, path := range paths {
		text, err := read(path)
		if errors.Is(err, fs.ErrNotExist) && len(paths) > 1 {
			continue
		} else if err != nil {
			return Context{}, err
		}
		var file struct {
			Current                   string `yaml:"current-context"`
			Contexts, Clusters, Users []entry
		}
		if yaml.Unmarshal(text, &file) != nil { // its error may quote a secret
			return Context{}, fmt.Errorf("%s is not a kubeconfig; `kubectl config view` says what is wrong with it", path)
		}
		name = cmp.Or(name, file.Current)
		contexts = append(contexts, file.Contexts...)
		for _, e := range file.Clusters {
			clusters = append(clusters, e.from(filepath.Dir(path)))
		}
		for _, e := range file.Users {
			users = append(users, e.from(filepath.Dir(path)))
		}
	}
	names := find(contexts, name).Context
	c := Context{
		Name:      name,
		Namespace: names.Namespace,
		Cluster:   find(clusters, names.Cluster).Cluster,
		User:      find(users, names.User).User,
	}
	if c.Cluster.Server == "" {
		return c, fmt.Errorf("%s has no context %q with a server; `kubectl config get-contexts` lists them",
			strings.Join(paths, ":"), name)
	}
	return c, nil
}

// from makes the entry's paths absolute, given the folder of its file.
func (e entry) from(dir string) entry {
	paths := []*string{&e.Cluster.CAFile, &e.User.TokenFile, &e.User.CertFile, &e.User.KeyFile}
	if e.User.Exec != nil && strings.Contains(e.User.Exec.Command, "/") {
		paths = append(paths, &e.User.Exec.Command)
	}
	for _, p := range paths {
		if *p != "" && !filepath.IsAbs(*p) {
			*p = filepath.Join(dir, *p)
		}
	}
	return e
}

func find(entries []entry, name string) entry {
	for _, e := range entries {
		if e.Name == name {
			return e
		}
	}
	return entry{}
}

// Content returns what a kubeconfig gives either as base64 or as a file, or "" if it gives neither.
func Content(data, path string) (string, error) {
	if data == "" && path != "" {
		text, err := os.ReadFile(path)
		return string(text), err
	}
	text, err := base64.StdEncoding.DecodeString(data)
	if err != nil {
		return "", errors.New("a certificate or key in the kubeconfig is not base64; correct it")
	}
	return string(text), nil
}
