package ssh

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"

	"clawagent/agent/config"
	"clawagent/internal/sys"
	"clawagent/internal/userdir"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

const maxKnownHosts = 16 << 20

// knownHosts returns the user's and the system's known_hosts as one sealed file.
func knownHosts() (*os.File, error) {
	var all bytes.Buffer
	for _, path := range []string{userdir.Home() + "/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts"} {
		f, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("%w; make it readable", err)
		}
		text, err := io.ReadAll(io.LimitReader(f, maxKnownHosts+1))
		_ = f.Close()
		if err != nil {
			return nil, fmt.Errorf("%w; make it readable", err)
		} else if len(text) > maxKnownHosts {
			return nil, fmt.Errorf("%s is over the limit of %d MiB; remove the hosts that you no longer use", path, maxKnownHosts>>20)
		}
		all.Write(bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\uFEFF")), []byte("\r"), nil))
		all.WriteByte('\n')
	}
	return sys.Seal("known_hosts", &all)
}

// identify returns those of the grants' addresses that have a host key. The
// files are read each time, so that a host key that the user removes stops counting.
func identify(hostKey ssh.PublicKey, grants []config.SSHGrant) (addresses []string, err error) {
	f, err := knownHosts()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	check, err := knownhosts.New(fmt.Sprintf("/proc/self/fd/%d", sys.Descriptor(f)))
	if err != nil {
		return nil, fmt.Errorf("known_hosts cannot be read (%w); correct it", err)
	}
	for _, g := range grants {
		// As in OpenSSH, a server with a certificate may also be known by its bare key.
		if at := g.Host.Address; g.Use == config.SSHLogin &&
			(check(at, &net.TCPAddr{}, hostKey) == nil || check(at, &net.TCPAddr{}, plain(hostKey)) == nil) {
			addresses = append(addresses, at)
		}
	}
	return addresses, nil
}
