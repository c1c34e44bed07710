package credentials_test

import (
	"net/http"
	"strings"
	"testing"

	"clawagent/test/internal/rig"
)

// signed makes curl stand in for the aws CLI. Its arguments are a service, a host and more of curl's.
const signed = `aws() { curl -sS --aws-sigv4 "aws:amz:eu-west-1:$1" -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" "https://$2" "${@:3}"; }; aws `

func TestAWSPresetWithStoredKeys(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	e := newEcho(w)
	const ec2, sts, customer = "ec2.eu-west-1.amazonaws.com", "sts.eu-west-1.amazonaws.com", "x.execute-api.eu-west-1.amazonaws.com"
	w.Write("~/.aws/config", "\uFEFF[default]\r\nregion = eu-west-1\r\n")
	s := preset(w, e.Config(ec2, sts, customer), "aws")
	w.Sh(`echo AKIAMADEUP | clawagent secret set aws-access-key-id
		clawagent secret set aws-secret-access-key <~/secrets/token`).OK()
	s.Sh(`echo $AWS_REGION`).Prints("eu-west-1\n")
	s.Sh(signed + `ec2 ` + ec2 + `/ -d Action=DescribeInstances`).OK()
	e.got("Credential=AKIAMADEUP/", "/eu-west-1/ec2/aws4_request")
	s.Sh(signed + `sts ` + sts + `/ -d Action=GetCallerIdentity`).OK().Says("Action=GetCallerIdentity")

	e.refuses(s, "needs approval", signed+`ec2 `+ec2+`/ -d Action=TerminateInstances`, signed+`ec2 '`+ec2+`/?Action=DeleteVolume'`)
	e.refuses(s, "outlives", signed+`sts `+sts+`/ -d Action=GetSessionToken`, signed+`sts `+sts+`/ -d Action=AssumeRole`)
	e.refuses(s, "not the service at", signed+`iam `+ec2+`/ -d Action=ListUsers`)
	e.refuses(s, "a customer of AWS", signed+`execute-api `+customer+`/`)
	s.Lacks(rig.Secret)
}

func TestAWSPresetRenewsTemporaryKeys(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	e := newEcho(w)
	w.Write("~/.aws/config", "[profile dev]\nsso_session = corp\nregion = eu-west-1\n")
	w.Write("~/.local/bin/aws", `#!/bin/sh
echo "$*" >>~/asked
printf '{"Version": 1, "AccessKeyId": "ASIA%s", "SecretAccessKey": "made-up-%s", "SessionToken": "made-up-%s", "Expiration": "%s"}' \
	$(wc -l <~/asked) secret session $(date -ud '1 second' +%FT%TZ)`)
	w.Run("clawagent", "init", "--tool", "aws=prod").Exits(1).Says("no profile \"prod\"")
	s := preset(w, e.Config("b.s3.eu-west-1.amazonaws.com"), "aws=dev")
	const get = signed + `s3 b.s3.eu-west-1.amazonaws.com/key`
	s.Sh(get).OK().Says("Credential=ASIA1/")
	w.Eventually("the keys are renewed", func() bool { return s.Sh(get+" | grep -v ASIA1/").Status == 0 })
	if got := e.Requests()[0].Header.Get("X-Amz-Security-Token"); got != "made-up-session" {
		t.Errorf("the session token was %q", got)
	}
	w.Sh(`head -n 1 ~/asked`).Prints("configure export-credentials --format=process --profile=dev\n")
	s.Lacks("made-up-secret", "made-up-session")
}

func TestGcloudPresetWithItsLogin(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	e := newEcho(w)
	w.Write("~/.local/bin/gcloud", "#!/bin/sh\n[ \"$*\" = 'auth print-access-token' ] && cat ~/secrets/token")
	w.Write("~/.config/gcloud/configurations/config_default", "[core]\nproject = mine\n")
	s := preset(w, e.Config("storage.googleapis.com", "iamcredentials.googleapis.com"), "gcloud")
	const call = `curl -sS --oauth2-bearer $CLOUDSDK_AUTH_ACCESS_TOKEN https://`
	s.Sh(call + `storage.googleapis.com/storage/v1/b?project=$CLOUDSDK_CORE_PROJECT`).OK()
	e.got("project=mine [Bearer " + rig.Secret)
	e.refuses(s, "needs approval", call+`storage.googleapis.com/storage/v1/b/1 -X DELETE`,
		call+`storage.googleapis.com/storage/v1/b/B/iam -X PUT`, call+`storage.googleapis.com/batch/storage/v1 -d x`,
		call+`storage.googleapis.com/upload/storage/v1/b/B/o'?$httpMethod=DELETE' -d x`,
		call+`storage.googleapis.com/v1/projects/p/secrets/s/versions/1:destroy -d x`,
		call+`storage.googleapis.com/v1/projects/p/secrets/s/versions/1:access`)
	const upload = call + `storage.googleapis.com/upload/storage/v1/b/B/o?uploadType=`
	s.Sh(upload + `resumable -d '{"name": "a"}'`).OK().Says(`{"name": "a"}`)
	e.refuses(s, "needs approval", upload+`media'&predefinedAcl=publicRead' -d x`, upload+`resumable -d '{"acl": [{"entity": "allUsers"}]}'`)
	e.refuses(s, "outlives", call+`iamcredentials.googleapis.com/v1/a:generateAccessToken -d x`)
	s.Lacks(rig.Secret)
}

func TestPresetsThatNeedAChoiceSaySo(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for tool, cure := range map[string]string{
		"kubectl": "set KUBECONFIG", "ssh": "ssh=git@github.com", "gcloud=nothing": "name its JSON file", "npm=x": "takes no choice",
	} {
		w.Run("clawagent", "init", "--tool", tool).Exits(1).Says(cure)
	}
	w.Write("~/.docker/config.json", `{"auths": {"https://index.docker.io/v1/": {"auth": "bWU6aHVudGVyMg=="}}}`)
	w.Run("clawagent", "init", "--no-systemd", "--tool", "registry").OK().Says("index.docker.io as me")
	w.Sh(`clawagent config show`).Says("auth.docker.io").Omits("hunter2", "bWU6")
}

// Unless told otherwise, boto3 presigns in an old form that names no region.
func TestAPresignedURLWithNoRegion(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	u := w.Upstream(func(rw http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/s3/") || r.URL.RawQuery != "" {
			rw.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			rw.WriteHeader(http.StatusBadRequest)
		}
	})
	s := preset(w, u.Config("b.s3.amazonaws.com"), "aws", "aws-access-key-id", "aws-secret-access-key")
	const get = `curl -sS --fail-with-body "https://b.s3.amazonaws.com/key?AWSAccessKeyId=$AWS_ACCESS_KEY_ID&Signature=x&Expires=`
	s.Sh(get + `9999999999"`).OK()
	s.Sh(get + `1"`).Fails().Says("has expired")
}

func TestKubectlPresetMergesFilesAndKeepsTheirSettings(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	e := newEcho(w)
	w.Write("~/kube/a", `{current-context: dev, contexts: [{name: dev, context: {cluster: c, user: u}}],
  users: [{name: u, user: {token: `+rig.Secret+`, as: viewer, as-groups: [a, b]}}]}`)
	w.Write("~/kube/b", `{clusters: [{name: c, cluster: {server: "https://k.eks.amazonaws.com", proxy-url: "http://p.test"}}],
  users: [{name: u, user: {token: other}}]}`)
	w.Env = append(w.Env, "KUBECONFIG="+w.Path("~/kube/a:")+w.Path("~/kube/gone:")+w.Path("~/kube/b"))
	s := preset(w, e.Config("k.eks.amazonaws.com"), "aws,kubectl")
	w.Sh(`clawagent init --no-systemd --tool kubectl`).OK().Says("needs no change", "not carried over: proxy-url")
	s.Sh(`curl -fsS -H 'Impersonate-User: admin' https://k.eks.amazonaws.com/api/v1/namespaces/a/pods`).OK()
	e.got("Bearer " + rig.Secret)
	if h := e.Requests()[0].Header; h.Get("Impersonate-User") != "viewer" || len(h["Impersonate-Group"]) != 2 {
		t.Errorf("the server got %v", h)
	}
}
