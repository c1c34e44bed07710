package trust

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"strconv"

	"clawagent/sandbox/mount"
)

// Certutil returns the path of NSS's tool, or "". It is not looked for in PATH, which may hold a session's folders.
func Certutil() string {
	for _, path := range []string{"/usr/bin/certutil", "/usr/local/bin/certutil", "/run/current-system/sw/bin/certutil"} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// NSS returns a database of the roots at a folder inside, or nothing without Certutil.
// It is made once, and kept in cache, which no session may be able to write to.
func NSS(roots, at, cache string) ([]mount.Mount, error) {
	if roots == "" || Certutil() == "" {
		return nil, nil
	}
	dir := fmt.Sprintf("%s/nss-%.8x", cache, sha256.Sum256([]byte(roots)))
	if _, err := os.Stat(dir); err != nil {
		if err := makeDatabase(roots, dir, cache); err != nil {
			return nil, err
		}
	}
	mounts := []mount.Mount{{Kind: mount.Empty, At: at, Mode: 0o700}}
	for _, name := range []string{"cert9.db", "key4.db"} {
		text, err := os.ReadFile(dir + "/" + name)
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, mount.Mount{Kind: mount.File, At: at + "/" + name, Text: string(text), Mode: 0o600, Write: true})
	}
	return mounts, nil
}

func makeDatabase(roots, dir, cache string) error {
	draft, err := os.MkdirTemp(cache, "nss-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	for i, block := range Certificates([]byte(roots)) {
		add := exec.Command(Certutil(), "-A", "-d", "sql:"+draft, "-t", "C,,", "-n", "clawagent "+strconv.Itoa(i))
		add.Stdin = bytes.NewReader(block.Bytes)
		if output, err := add.CombinedOutput(); err != nil {
			return fmt.Errorf("certutil failed (%w): %q", err, output)
		}
	}
	if err := os.Rename(draft, dir); err != nil && !os.IsExist(err) { // another launch may have been faster
		return err
	}
	return nil
}
