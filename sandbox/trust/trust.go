// Package trust puts a session's roots where programs look that read no variable: in the
// system's bundle, in Java's store and in NSS's database. All are copies that only the sandbox has.
package trust

import (
	"bytes"
	"encoding/pem"
	"os"
	"slices"
	"strconv"

	"clawagent/sandbox/guard"
	"clawagent/sandbox/mount"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
)

// SystemBundles are where Linux distributions keep their roots.
var SystemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

var javaStores = []string{"/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"}

// System returns the system's stores with more roots, which are in PEM.
func System(roots string) (mounts []mount.Mount) {
	if roots == "" {
		return nil
	}
	var bundle []byte
	for _, path := range existing(SystemBundles) {
		if text, err := os.ReadFile(path); err == nil {
			bundle = slices.Concat(text, []byte("\n"+roots))
			mounts = append(mounts, mount.Text(path, string(bundle)))
		}
	}
	for _, path := range existing(javaStores) {
		if store, err := JavaStore(bundle); err == nil && bundle != nil {
			mounts = append(mounts, mount.Text(path, string(store)))
		}
	}
	return mounts
}

// existing returns the real paths of those files that there are, once each.
func existing(paths []string) (found []string) {
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil && !slices.Contains(found, guard.Real(path)) {
			found = append(found, guard.Real(path))
		}
	}
	return found
}

// JavaStore turns a bundle into a key store.
func JavaStore(bundle []byte) ([]byte, error) {
	store := keystore.New()
	for i, block := range Certificates(bundle) {
		entry := keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X.509", Content: block.Bytes}}
		if err := store.SetTrustedCertificateEntry("root"+strconv.Itoa(i), entry); err != nil {
			return nil, err
		}
	}
	var file bytes.Buffer
	err := store.Store(&file, []byte("changeit")) // Java's usual one; it guards nothing
	return file.Bytes(), err
}

// Certificates leaves out all else that a PEM file has, such as a key.
func Certificates(text []byte) (blocks []*pem.Block) {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			blocks = append(blocks, block)
		}
	}
	return blocks
}
