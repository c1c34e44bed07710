package daemon

import (
	"errors"
	"net"
	"os"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/door/exec"
	httpdoor "clawagent/agent/door/http"
	"clawagent/agent/session"
	"clawagent/internal/sys"
	"clawagent/sandbox/jail"
)

// addNpmrc repeats, in a file, the variables that give npm a registry's login. Their names hold slashes, so
// dash drops them from what `npm run` starts. They hold only placeholders.
func (a *attachment) addNpmrc(env map[string]string, dir string) error {
	var text strings.Builder
	for _, name := range config.Names(env) {
		if key, ok := strings.CutPrefix(name, "npm_config_//"); ok {
			text.WriteString("//" + key + "=" + env[name] + "\n")
		}
	}
	if text.Len() == 0 {
		return nil
	}
	file, err := sys.Seal("npmrc", strings.NewReader(text.String()))
	if err != nil {
		return err
	}
	a.closers = append(a.closers, func() { _ = file.Close() })
	a.layout.Files = append(a.layout.Files, "npmrc")
	a.contents = append(a.contents, file)
	env["npm_config_globalconfig"] = dir + "/npmrc"
	return nil
}

// attachProxy serves the proxy's listener, and tells the sandbox how to use it.
func (d *daemon) attachProxy(a *attachment, s *session.Session, f *os.File) error {
	listener, err := listenerOf[*net.TCPListener](a, f)
	if err != nil {
		return err
	}
	if a.proxy, err = d.proxy.Attach(s, listener); err != nil {
		return err
	}
	a.closers = append(a.closers, a.proxy.Close)
	env := a.proxy.Env(s.Sandbox().Dir)
	for name, credential := range s.View().Scope.Placeholders() {
		env[name] = a.proxy.Placeholders[credential]
	}
	if err := a.addNpmrc(env, s.Sandbox().Dir); err != nil {
		return err
	}
	for _, name := range config.Names(env) {
		a.layout.Env = append(a.layout.Env, name+"="+env[name])
	}
	a.layout.Files = append(a.layout.Files, httpdoor.BundleFile)
	a.contents = append(a.contents, a.proxy.Bundle)
	return attachOpenProxy(a, s)
}

// connectTool serves the proxy's listener of one call of a tool.
func (a *attachment) connectTool(process *jail.Process, tool string, credentials []string) (*exec.Link, error) {
	listener, err := net.FileListener(process.Proxy)
	if err != nil {
		return nil, err
	}
	call, err := a.proxy.ForCall(listener.(*net.TCPListener), tool, credentials)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return &exec.Link{
		Env:          call.Env(process.Dir),
		Placeholders: call.Placeholders,
		BundleName:   httpdoor.BundleFile,
		Bundle:       call.Bundle,
		Close:        call.Close,
	}, nil
}

// attachOpenProxy serves the proxy with no password too, for Java, where only the session can reach the listener.
func attachOpenProxy(a *attachment, s *session.Session) error {
	if s.SharesNet {
		return nil
	}
	listener, err := s.Sandbox().Remote.Listen(s.Context(), "open-proxy", 0)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, a.proxy.ServeOpen(listener))
	a.layout.OpenProxy = listener.Addr().String()
	return nil
}
