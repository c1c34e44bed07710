//go:build heavy

package servers_test

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"clawagent/test/internal/rig"

	"github.com/moby/spdystream"
)

const kubeconfig = `current-context: kind-dev
contexts:
  - {name: kind-dev, context: {cluster: dev, user: certificate, namespace: dev}}
  - {name: by-token, context: {cluster: named, user: token}}
clusters:
  - {name: dev, cluster: {server: 'https://%s', certificate-authority-data: %s}}
  - {name: named, cluster: {server: 'https://kube.example:6443', certificate-authority-data: %[2]s}}
users:
  - {name: certificate, user: {client-certificate-data: %s, client-key-data: %s}}
  - {name: token, user: {token: '%s'}}
`

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// startCluster starts an API server with a few objects, and gives the user a kubeconfig. It returns the user's key.
func startCluster(w *rig.World) (*rig.Server, string) {
	cluster := w.Kubernetes("kube.example")
	cert, key := cluster.Authority.KeyPair(w.T, "admin", "system:masters")
	w.Write("~/.kube/config",
		fmt.Sprintf(kubeconfig, cluster.Addr, encode(cluster.Authority.CertPEM), encode(cert), encode(key), rig.Secret))
	cluster.Create("/api/v1/namespaces", `{"metadata": {"name": "dev"}}`)
	cluster.Create("/api/v1/namespaces/dev/secrets", `{"metadata": {"name": "db"}, "stringData": {"a": "b"}}`)
	cluster.Create("/api/v1/namespaces/dev/serviceaccounts", `{"metadata": {"name": "robot"}}`)
	placePod(w, cluster)
	return cluster, key
}

func TestKubectlAgainstAnAPIServer(t *testing.T) {
	w := newWorld(t, "kubernetes/bin/kubectl")
	cluster, key := startCluster(w)
	w.Config("http_proxy: {connect_to: {'kube.example:6443': '" + cluster.Addr + "'}}\n" + narrow)
	w.Sh(`clawagent init --no-systemd --tool kubectl && clawagent init --no-systemd --tool kubectl=by-token --profile token`).OK()
	w.Inside(`kubectl get pods -n dev -o name`, "--profile", "token").OK().Prints("pod/app\n")

	s := w.Open()
	s.Sh(`kubectl get pods -o name && kubectl auth whoami`).OK().Says("pod/app\n", "admin")
	s.Sh(`kubectl --as nobody auth whoami`).OK().Says("admin").Omits("nobody")
	for _, line := range []string{"get secrets", "get secret db -o yaml", "get secrets -A", "get --raw /api/v1/watch/secrets"} {
		s.Sh("kubectl "+line).Fails().Says("clawagent", "denies")
	}
	s.Sh(`kubectl create token robot`).Fails().Says("outlives")
	s.Sh(`kubectl delete pod app`).Fails().Says("needs approval", "clawagent approve")

	s.Sh(`kubectl get configmaps --watch -o name >watched 2>&1 & echo $! >watcher`)
	s.Sh(`kubectl create configmap new`).Fails()
	w.Approve("create dev/configmaps", "--for", "1m")
	s.Sh(`kubectl create configmap new`).OK()
	w.Eventually("the watch has seen it", func() bool { return strings.Contains(w.Read("watched"), "configmap/new") })
	s.Sh(`kubectl logs app`).OK().Prints("a line of the log\n")
	s.Sh(`kubectl exec app -- true`).Fails().Says("needs approval for 'create dev/pods/exec'")
	w.Run("clawagent", "approve", w.Waiting("pods/exec")[0].ID, "--for", "1m").OK()
	s.Sh(`kubectl exec app -- true`).OK().Prints("it ran\n")
	s.Sh(`KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false kubectl exec app -- true`).OK().Prints("it ran\n")
	w.LoggedOps("allow watch dev/configmaps", "allow get dev/pods/log", "allow create dev/pods/exec", "deny list dev/secrets")
	s.Lacks(key[40:80], encode(key)[60:120], rig.Secret)

	w.Run("clawagent", "revoke", s.ID).OK()
	s.Sh(`kubectl get pods`).Fails()
	w.Eventually("the watch is cut", func() bool { return s.Sh(`kill -0 $(cat watcher)`).Status != 0 })
}

// placePod makes the pod dev/app, on a node whose kubelet is a stand-in.
func placePod(w *rig.World, cluster *rig.Server) {
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/containerLogs/") {
			fmt.Fprintln(rw, "a line of the log")
			return
		}
		runCommand(rw, r)
	}))
	w.T.Cleanup(kubelet.Close)
	_, port, _ := net.SplitHostPort(kubelet.Listener.Addr().String())
	cluster.Create("/api/v1/nodes", `{"metadata": {"name": "node"}, "status": {
		"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": `+port+`}}}}`)
	cluster.Create("/api/v1/namespaces/dev/pods",
		`{"metadata": {"name": "app"}, "spec": {"nodeName": "node", "containers": [{"name": "app", "image": "none"}]}}`)
}

// runCommand answers an exec as a kubelet does: over SPDY, with a stream for each of the output and the status.
func runCommand(rw http.ResponseWriter, _ *http.Request) {
	conn, _, err := http.NewResponseController(rw).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"+
		"X-Stream-Protocol-Version: v4.channel.k8s.io\r\n\r\n")
	spdy, err := spdystream.NewConnection(conn, true)
	if err != nil {
		return
	}
	answers := map[string]string{"stdout": "it ran\n", "error": `{"status": "Success"}`}
	spdy.Serve(func(stream *spdystream.Stream) {
		_ = stream.SendReply(http.Header{}, false)
		fmt.Fprint(stream, answers[stream.Headers().Get("streamType")])
		_ = stream.Close()
	})
}
