package rig

import (
	"encoding/base64"
	"fmt"
	"net"
)

// GiteaUser is the administrator of a Gitea. The password is Secret.
const GiteaUser = "acme"

const giteaConfig = `RUN_MODE = prod
[server]
PROTOCOL = https
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]s
ROOT_URL = https://%[3]s/
LOCAL_ROOT_URL = https://127.0.0.1:%[2]s/
CERT_FILE = %[1]s/tls.crt
KEY_FILE = %[1]s/tls.key
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
PATH = %[1]s/gitea.db
SQLITE_JOURNAL_MODE = MEMORY
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
JWT_SIGNING_ALGORITHM = HS256
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// Gitea starts a git host and container registry that calls itself https://host/, with LFS.
func (w *World) Gitea(host string) *Server {
	w.T.Helper()
	gitea := HeavyFile(w.T, "gitea/bin/gitea")
	dir := w.Path("~/gitea")
	s := w.newServer(dir, host, "Basic "+base64.StdEncoding.EncodeToString([]byte(GiteaUser+":"+Secret)))
	_, port, _ := net.SplitHostPort(s.Addr)
	config := w.Write(dir+"/app.ini", fmt.Sprintf(giteaConfig, dir, port, host))
	command := func(args ...string) []string {
		return append([]string{"HOME=" + dir, gitea, "-w", dir, "-c", config}, args...)
	}
	w.Run(command("migrate")...).OK()
	w.Run(command("admin", "user", "create", "--admin", "--username", GiteaUser, "--password", Secret,
		"--email", "test@example.com", "--must-change-password=false")...).OK()
	s.await(w.Start(command("web")...), "/api/v1/user")
	return s
}
