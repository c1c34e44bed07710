package main

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"clawagent/internal/sys"
	"clawagent/proto"
	"clawagent/sandbox/stage"
)

// maxRefusal bounds what is shown of the proxy's reason.
const maxRefusal = 8 << 10

// connect joins stdin and stdout to a host through the session's proxy.
func connect(host, port string) error {
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" ||
		strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("%q and %q are not a host and a port; write them like github.com 22", host, port)
	}
	if strings.Contains(host, ":") {
		host = "[" + strings.Trim(host, "[]") + "]"
	}
	proxy, login, err := dialProxy()
	if err != nil {
		return err
	}
	defer proxy.Close()
	if _, err := fmt.Fprintf(proxy, "CONNECT %s:%s HTTP/1.1\r\nHost: %[1]s:%[2]s\r\nProxy-Authorization: Basic %s\r\nConnection: close\r\n\r\n",
		host, port, base64.StdEncoding.EncodeToString([]byte(login))); err != nil {
		return fmt.Errorf("cannot reach the session's proxy: %w", err)
	}
	from := bufio.NewReader(proxy)
	if err := accepted(from); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(proxy, os.Stdin)
		_ = unix.Shutdown(sys.Descriptor(proxy), unix.SHUT_WR)
	}()
	_, err = io.Copy(os.Stdout, from)
	return err
}

// dialProxy connects to the proxy, and returns its user:password, if it has one.
func dialProxy() (*os.File, string, error) {
	saved, _ := os.ReadFile(sessionFile(stage.SSHProxy)) // for hosts that strip the variable
	url := cmp.Or(os.Getenv("HTTPS_PROXY"), string(saved))
	login, digits, _ := strings.Cut(strings.TrimPrefix(url, "http://"), "127.0.0.1:")
	login = strings.TrimSuffix(login, "@")
	port, err := strconv.ParseUint(strings.TrimSuffix(digits, "/"), 10, 16)
	if err != nil {
		return nil, "", errors.New(
			"HTTPS_PROXY does not name a session's proxy; start the program with claw-run, and leave the variable as it is",
		)
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) // keystrokes must not wait
		err = unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(port)})
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot reach the session's proxy: %w", err)
	}
	return os.NewFile(uintptr(fd), "proxy"), login, nil
}

// accepted skips the head of the proxy's answer. If that is a refusal, its text is the error.
func accepted(from *bufio.Reader) error {
	var status string
	for {
		line, err := from.ReadSlice('\n')
		if err != nil {
			return errors.New(
				"the proxy hung up without an answer; see `claw-shim whoami` for whether the session has ended",
			)
		}
		if status == "" {
			status = string(line)
		} else if string(line) == "\r\n" {
			break
		}
	}
	_, status, _ = strings.Cut(status, " ")
	if strings.HasPrefix(status, "200") {
		return nil
	}
	var body struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(from, maxRefusal)).Decode(&body)
	reason := cmp.Or(strings.TrimPrefix(body.Message, "clawagent: "), "the proxy answered "+strings.TrimSpace(status))
	if strings.HasPrefix(status, "403") {
		return proto.Refusal(reason)
	}
	return errors.New(reason)
}

func sessionFile(name string) string { return filepath.Dir(os.Getenv(proto.EnvSocket)) + "/" + name }

// isSSHClient reports whether the stage put us on PATH in place of ssh, scp or sftp.
func isSSHClient(name string) bool {
	_, err := os.Readlink(sessionFile(stage.SSHClients + "/" + name))
	return err == nil && os.Getenv(proto.EnvSocket) != ""
}

// runSSHClient becomes the real program, with the session's settings. OpenSSH
// has no variable for them, and a script could not run from firejail's tmpfs.
func runSSHClient(name string, args []string) error {
	err := syscall.Exec(sessionFile(stage.SSHClients+"/"+name),
		append([]string{name, "-F", sessionFile(stage.SSHConfig)}, args...), os.Environ())
	return fmt.Errorf("cannot run %s: %w", name, err)
}
