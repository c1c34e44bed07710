package setup

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/config/presets"
	"clawagent/internal/kubeconfig"
	"clawagent/internal/userdir"
)

func surveyKubectl(name string) (values, error) {
	path, found, err := findContext(name)
	if err != nil {
		return nil, err
	}
	cluster := found.Cluster
	server, err := url.Parse(cluster.Server)
	switch {
	case err != nil || server.Scheme != "https" || server.User != nil:
		return nil, fmt.Errorf("the server of the context %s is not an https address; correct it in %s", found.Name, path)
	case cluster.Insecure:
		return nil, fmt.Errorf("the context %s does not check its server, so no credential is sent there; "+
			"give it a certificate-authority in %s", found.Name, path)
	}
	ca, err := kubeconfig.Content(cluster.CAData, cluster.CAFile)
	if err != nil {
		return nil, err
	}
	short := "kube-" + presets.PlainName(found.Name)
	v := values{
		"Context":    found.Name,
		"Namespace":  cmp.Or(found.Namespace, "default"),
		"Name":       short,
		"Source":     "kube:" + path + "#" + found.Name,
		"Files":      config.Dir() + "/kube/" + short,
		"CA":         ca,
		"ServerName": cluster.ServerName,
	}
	if as, _ := json.Marshal(found.User.Impersonation); string(as) != "{}" {
		v["Impersonate"] = string(as)
	}
	v["Dropped"] = strings.Join(slices.DeleteFunc(slices.Concat(config.Names(cluster.Other), config.Names(found.User.Other)),
		func(key string) bool { return key == "extensions" }), ", ")
	if user := found.User; user.Token+user.TokenFile == "" && user.Exec == nil {
		v["Certificate"] = "yes"
	}
	// kubectl takes no proxy to loopback, so such a cluster gets a name that only the proxy knows.
	if ip, _ := netip.ParseAddr(server.Hostname()); ip.IsLoopback() || ip.IsUnspecified() || server.Hostname() == "localhost" {
		v["ConnectTo"] = net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443"))
		v["ServerName"] = cmp.Or(cluster.ServerName, server.Hostname())
		server.Host = short + ".invalid"
	}
	v["Host"] = server.Host
	v["Server"] = server.String()
	return v, nil
}

// findContext returns the files that kubectl reads, as a list like KUBECONFIG, and a context of theirs.
func findContext(name string) (list string, found kubeconfig.Context, err error) {
	var paths, short []string
	for _, path := range filepath.SplitList(cmp.Or(os.Getenv("KUBECONFIG"), "~/.kube/config")) {
		path, _ = filepath.Abs(userdir.Expand(path))
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			paths, short = append(paths, path), append(short, userdir.Abbreviate(path))
		}
	}
	if paths == nil {
		return "", found, errors.New("there is no kubeconfig; set KUBECONFIG, or make ~/.kube/config")
	}
	found, err = kubeconfig.Load(paths, os.ReadFile, name)
	return strings.Join(short, ":"), found, err
}
