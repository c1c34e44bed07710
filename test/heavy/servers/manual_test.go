//go:build heavy

package servers_test

import (
	"fmt"
	"net/url"
	"testing"

	"clawagent/test/internal/rig"
)

func TestTheDevServerPage(t *testing.T) {
	w := newWorld(t)
	db := w.Postgres()
	r := rig.Reader{World: w, Replace: []string{"3000", rig.FreePort(), "5432", db.Port}}
	r.Input = fmt.Sprintf("postgres://%s@127.0.0.1:%s/app", url.UserPassword("app", rig.Secret), db.Port)
	r.Follow("docs/how-to/dev-server.md")
}

func TestTheCloudPage(t *testing.T) {
	w := newWorld(t, "aws/bin/aws", "kubernetes/bin/kubectl")
	const host = "s3.eu-west-1.amazonaws.com"
	w.Config(w.MinIO(host, "eu-west-1").Config(host, "my-bucket."+host))
	w.Write("~/.aws/config", "[profile dev]\nregion = eu-west-1\n")
	w.Write("~/.aws/credentials", "[dev]\naws_access_key_id = "+rig.MinIOUser+"\naws_secret_access_key = "+rig.Secret+"\n")
	w.Env = append(w.Env, "AWS_EC2_METADATA_DISABLED=true")
	w.Write("report.txt", "text")
	startCluster(w)
	(&rig.Reader{World: w}).Follow("docs/how-to/cloud.md")
}
