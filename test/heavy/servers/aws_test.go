//go:build heavy

package servers_test

import (
	"net/http"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

const boto = `
import boto3, botocore.config, io, urllib.request
for options in {}, {"s3": {"payload_signing_enabled": True}, "request_checksum_calculation": "when_required"}:
    s3 = boto3.client("s3", config=botocore.config.Config(**options))
    for key in "a b+c", "é/%2F&=?#", "~!*'()":
        s3.put_object(Bucket="bucket", Key=key, Body=key.encode())
        assert s3.get_object(Bucket="bucket", Key=key)["Body"].read().decode() == key
    s3.upload_fileobj(io.BytesIO(bytes(9 << 20)), "bucket", "parts")
s3 = boto3.client("s3", config=botocore.config.Config(signature_version="s3v4", s3={"addressing_style": "virtual"}))
url = s3.generate_presigned_url("get_object", {"Bucket": "bucket", "Key": "a b+c"})
print(urllib.request.urlopen(url).read().decode())
`

func TestAWSAgainstMinIO(t *testing.T) {
	w := newWorld(t, "aws/bin/aws")
	const host = "s3.eu-west-1.amazonaws.com"
	minio := w.MinIO(host, "eu-west-1")
	w.Write("~/.aws/config", "[default]\nregion = eu-west-1\n")
	w.Write("~/.aws/credentials", "[default]\naws_access_key_id = "+rig.MinIOUser+"\naws_secret_access_key = "+rig.Secret+"\n")
	w.Env = append(w.Env, "AWS_EC2_METADATA_DISABLED=true")
	w.Config(minio.Config(host, "bucket."+host, "sts.eu-west-1.amazonaws.com") + narrow)
	w.Sh(`clawagent init --no-systemd --tool aws`).OK().Omits("secret set")
	s := w.Open("--", "firejail")

	s.Sh(`aws s3 mb s3://bucket && mkdir up && head -c 20M /dev/urandom >up/large && echo small >up/small &&
		aws s3 sync up s3://bucket/up && aws s3 cp s3://bucket/up/large back && cmp up/large back`).OK()
	w.Write("work.py", boto)
	s.Sh(rig.HeavyFile(t, "aws/bin/python3") + " work.py").OK().Prints("a b+c\n")
	url := strings.TrimSpace(s.Sh(`aws s3 presign s3://bucket/up/small`).OK().Stdout)
	s.Sh(`curl -fsS '` + url + `'`).Prints("small\n")

	s.Sh(`rm up/small; aws s3 sync --del up s3://bucket/up`).Fails().Says("needs approval")
	s.Sh(`aws s3 mv s3://bucket/up/small moved`).Fails().Says("needs approval")
	s.Sh(`aws s3api delete-objects --bucket bucket --delete 'Objects=[{Key=up/small}]'`).Fails().Says("needs approval")
	s.Sh(`aws s3 ls s3://bucket/up/`).Says("small")
	w.Approve("DELETE https://bucket." + host + "/up/small")
	s.Sh(`aws s3 rm s3://bucket/up/small`).OK()
	s.Sh(`aws sts get-session-token`).Fails().Says("outlives")
	s.Lacks(rig.Secret)
	s.Sh(`cat ~/.aws/credentials`).Fails()

	// Nothing that the agent kept works: not through the proxy, and not at the server itself.
	url = strings.TrimSpace(s.Sh(`aws s3 presign s3://bucket/up/large`).OK().Stdout)
	w.Run("clawagent", "revoke", s.ID).OK()
	s.Sh(`curl -fsS -o /dev/null '` + url + `'`).Fails()
	w.Sh(`curl -ksS --connect-to ::` + minio.Addr + ` '` + url + `'`).Says("InvalidAccessKeyId")
}

func TestTwineUploadsAfterAYes(t *testing.T) {
	w := newWorld(t, "aws/bin/twine")
	u := w.Upstream(func(http.ResponseWriter, *http.Request) {})
	w.Config(u.Config("upload.pypi.org") + narrow)
	w.Sh(`clawagent init --no-systemd --tool pypi && clawagent secret set pypi-token <~/secrets/token`).OK()
	w.Write("a-1/PKG-INFO", "Metadata-Version: 2.1\nName: a\nVersion: 1\n")
	w.Write("a-1/a.py", "")
	s := w.Open()
	const upload = `twine upload --non-interactive --verbose a-1.tar.gz`
	s.Sh(`tar czf a-1.tar.gz a-1; ` + upload).Fails().Says("approval")
	w.Approve("POST https://upload.pypi.org/legacy/", "--for", "1m")
	s.Sh(upload).OK()
	if user, password, _ := u.Requests()[0].BasicAuth(); user != "__token__" || password != rig.Secret {
		t.Errorf("the server got %s:%s", user, password)
	}
}
