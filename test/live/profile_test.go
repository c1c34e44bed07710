package live_test

import "testing"

func TestAFolderChoosesItsProfile(t *testing.T) {
	w := world(t)
	w.Config(`
profiles:
  default: {vars: {REGION: eu, STAGE: none, PORT: 3000}}
  work: {extends: default, workspaces: [~/work], vars: {STAGE: work}}
  deep: {extends: work, workspaces: [~/work/deep], vars: {STAGE: deep}}
`)
	for dir, want := range map[string]string{"work": "work", "work/a": "work", "work/deep/b": "deep", "workshop": "none"} {
		w.Mkdir("~/" + dir)
		w.Sh(`cd ~/` + dir + `; claw-run -- sh -c 'echo $REGION $PORT $STAGE'`).OK().Prints("eu 3000 " + want + "\n")
	}
	w.Sh(`cd ~/work; claw-run --profile default -- printenv STAGE`).OK().Prints("none\n")
	w.Sh(`cd ~/work; claw-run -- bash -c 'cd deep; claw-run -- printenv STAGE'`).OK().Prints("work\n")

	// A link in the home folder is the user's own. One in a workspace may be a session's.
	w.Sh(`cd; mv work real; ln -s real work; cd work; claw-run -- printenv STAGE`).OK().Prints("work\n")
	w.Sh(`cd ~/work; rm -r deep; ln -s . deep; claw-run -- printenv STAGE`).Exits(125).Says("through the link")
}

func TestOneProfileReadsAHostAndAnotherWritesIt(t *testing.T) {
	w := world(t)
	w.Config(token + `
profiles:
  default: {routes: [api.test, open.test]}
  work: {extends: default}
` + upstream(w).Config("api.test", "open.test") + `
  routes:
    - {host: api.test, profiles: [work], inject: &in {header: Authorization, value: '{{token}}'}}
    - {host: api.test, inject: *in, allow: ['GET /**']}
    - {host: open.test, profiles: [work], inject: *in}
    - {host: open.test}
`)
	w.Run("clawagent", "check").Omits("never used")
	const post = get + "api.test -X POST"
	w.Inside(post, "--profile", "work").Says("POST at api.test, authorised: true")
	reader := w.Open("--")
	reader.Sh(get + "api.test").Says("authorised: true")
	reader.Sh(post).Says("does not allow")
	// A child gets no better route by choosing the other profile.
	reader.Sh("claw-run --profile work -- " + post).Says("does not allow")
	reader.Sh("claw-run --profile work -- " + get + "open.test").Says("not in this session's scope")
	w.Inside("claw-run --profile default -- "+post, "--profile", "work").Says("does not allow")
}

func TestDatabasesAddUpAndALostOneNamesItsCure(t *testing.T) {
	w := world(t)
	const databases = `
databases:
  app: {type: redis, address: ~/no.sock, env: APP_URL}
  cache: {type: redis, address: ~/no.sock}
profiles:
  work: {extends: default, databases: [cache]}
`
	w.Config(databases + "  default: {databases: [app]}")
	s := w.Open("--profile", "work", "--")
	s.Sh("printenv APP_URL REDIS_URL | grep -c ^redis://").Prints("2\n")
	reload(w, databases+"  default: {}")
	s.Sh(`/usr/bin/python3 -c '
import os, socket, urllib.parse
url = urllib.parse.urlparse(os.environ["APP_URL"])
s = socket.create_connection((url.hostname, url.port))
s.sendall(b"AUTH %s\r\n" % url.password.encode())
print(s.makefile().readline())'`).
		Says("the database app is not in this session's scope; list it in the profile work and start a new session").
		Omits("clawagent allow")
}
