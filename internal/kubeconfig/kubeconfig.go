// Package kubeconfig reads one context from kubectl's config file.
package kubeconfig

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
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

// Parse returns the named context of the file at path, or with no name the current one.
// If the file lacks it, the result still has its name.
func Parse(path string, text []byte, name string) (Context, error) {
	var file struct {
		Current                   string `yaml:"current-context"`
		Contexts, Clusters, Users []entry
	}
	if yaml.Unmarshal(text, &file) != nil { // its error may quote a secret
		return Context{}, fmt.Errorf("%s is not a kubeconfig; `kubectl config view` says what is wrong with it", path)
	}
	name = cmp.Or(name, file.Current)
	names := find(file.Contexts, name).Context
	c := Context{
		Name:      name,
		Namespace: names.Namespace,
		Cluster:   find(file.Clusters, names.Cluster).Cluster,
		User:      find(file.Users, names.User).User,
	}
	if c.Cluster.Server == "" {
		return c, fmt.Errorf("%s has no context %q with a server; `kubectl config get-contexts` lists them",
			path, name)
	}
	paths := []*string{&c.Cluster.CAFile, &c.User.TokenFile, &c.User.CertFile, &c.User.KeyFile}
	if c.User.Exec != nil && strings.Contains(c.User.Exec.Command, "/") {
		paths = append(paths, &c.User.Exec.Command)
	}
	for _, p := range paths {
		if *p != "" && !filepath.IsAbs(*p) {
			*p = filepath.Join(filepath.Dir(path), *p)
		}
	}
	return c, nil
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
