package backends

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"clawagent/internal/kubeconfig"
)

// A kubeContext gives the user of a kubeconfig's context: a token, or else a certificate and its key as PEM.
type kubeContext struct{ files, name string } // the files are joined as in KUBECONFIG

func parseKubeContext(place string) (kubeContext, error) {
	list, name, _ := strings.Cut(place, "#")
	paths := filepath.SplitList(list)
	var err error
	for i := 0; i < len(paths) && err == nil; i++ {
		paths[i], err = absolute(paths[i])
	}
	if err != nil || name == "" || list == "" {
		return kubeContext{}, errors.New("kube: takes a file and a context; write it like kube:~/.kube/config#dev")
	}
	return kubeContext{strings.Join(paths, ":"), name}, nil
}

func (k kubeContext) fetch(ctx context.Context, c call) (secret, error) {
	found, err := kubeconfig.Load(filepath.SplitList(k.files), func(path string) ([]byte, error) {
		text, err := readPrivate(path, false)
		return []byte(text), err
	}, k.name)
	if err != nil {
		return secret{}, err
	}
	user := found.User
	switch {
	case user.Token != "":
		return secret{value: user.Token}, nil
	case user.TokenFile != "":
		return file(user.TokenFile).fetch(ctx, c)
	case user.Exec != nil:
		return runKubePlugin(ctx, c, user.Exec)
	}
	cert, certErr := kubeconfig.Content(user.CertData, user.CertFile)
	key, keyErr := kubeconfig.Content(user.KeyData, user.KeyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return secret{}, err
	}
	if cert == "" || key == "" {
		return secret{}, fmt.Errorf("the context %s has no token, certificate or exec plugin; choose another", k.name)
	}
	return secret{value: trim(cert) + "\n" + trim(key)}, nil
}

func runKubePlugin(ctx context.Context, c call, plugin *kubeconfig.Exec) (secret, error) {
	version, _ := json.Marshal(plugin.APIVersion)
	h := pluginHelper(plugin)
	h.env = []string{fmt.Sprintf(
		`KUBERNETES_EXEC_INFO={"kind":"ExecCredential","apiVersion":%s,"spec":{"interactive":false}}`, version)}
	for _, variable := range plugin.Env {
		h.env = append(h.env, variable.Name+"="+variable.Value)
	}
	text, err := h.run(ctx, c.Options, plugin.Args...)
	if err != nil {
		return secret{}, advise(err, "run kubectl in a terminal, where it can sign you in")
	}
	var reply struct {
		Status struct {
			Token, ClientCertificateData, ClientKeyData string
			ExpirationTimestamp                         time.Time
		}
	}
	if json.Unmarshal([]byte(text), &reply) != nil {
		return secret{}, fmt.Errorf("%s printed no ExecCredential; check the kubeconfig", plugin.Command)
	}
	status := reply.Status
	value := cmp.Or(status.Token, trim(status.ClientCertificateData)+"\n"+trim(status.ClientKeyData))
	return secret{value: value, expires: status.ExpirationTimestamp}, nil
}

func pluginHelper(plugin *kubeconfig.Exec) helper {
	return helper{program: plugin.Command, setting: "the kubeconfig", prefix: "AWS_"}
}

func (k kubeContext) paths(Options) paths {
	files := filepath.SplitList(k.files)
	found, _ := kubeconfig.Load(files, os.ReadFile, k.name)
	p := paths{files: append(files, found.User.KeyFile, found.User.TokenFile)}
	if found.User.Exec != nil {
		p.programs = []string{pluginHelper(found.User.Exec).path()}
	}
	return p
}
