package redact

import (
	"strings"
	"testing"
)

// In each file, what stands between « and » is to be replaced.
func TestSettingsLoseOnlyTheirSecrets(t *testing.T) {
	set := New("a stored value")
	for _, file := range []string{
		"PORT=3000\nSTRIPE_KEY=«sk_test_0123456789abcdef» # mine\r\nexport OTHER='«a stored value»'\n",
		"\ufeffMAPS_API_KEY=\"«0123456789abcdefghij»\"\nSESSION_SECRET=only-for-development-1\nCSRF_TOKEN=short1\n",
		"# OLD=«ghp_0123456789abcdefgh»\n#DB=mysql://app:«hunter2»@db.example.com/app\n",
		"A=postgres://app:dev@localhost:5432/app\nB=postgres://app:dev@db/app\nC=redis://:dev@127.0.0.1\nD=amqp://a:dev@[::1]:5672\n",
		"A=postgres://app:«p@ss»@db.example.com/app\nD=mysql://app:«pa/ss»@db.example.com\nB=redis://:«pw»@10.0.0.7:6379\nC=postgres://app:${PW}@db.example.com\n",
		"A=postgres://app:«pw»@db.example.com/app?owner=me@localhost\nB=http://localhost:3000/?to=me@example.com\n",
		"A=redis://:«one»@a.example.com,redis://:«two»@b.example.com,redis://:dev@localhost\n",
		"SENTRY_DSN=https://«0123456789abcdef0123»@o1.example.com/2\nREPO=ssh://git@example.com/a\n",
		"DB_HOST=db.example.com\nDB_PASSWORD=«two words» # note\nTEST_DB_HOST=localhost\nTEST_DB_PASSWORD=dev\nADMIN_PASSWORD=dev\n",
		"PGHOST=db.example.com\nPGPASSWORD='«pw»'\nVAULT_ADDR=http://127.0.0.1:8200\nVAULT_TOKEN=development-root-1\n",
		"A=jdbc:postgresql://db.example.com/app?user=a&password=«pw»&ssl=true\nB=\"host=localhost password=dev\"\n",
		"A=Server=tcp:db.example.com,1433;Password=«pw»;\nB=app:«pw»@tcp(db.example.com:3306)/app\nC=app:dev@tcp(localhost)/app\n",
		"AWS_ACCESS_KEY_ID=«AKIA0123456789ABCDEF»\nAWS_SECRET_ACCESS_KEY=«made/up0123456789+abcdef»\nEMPTY_TOKEN=\n",
		"KEY=\"«-----BEGIN PRIVATE KEY-----\nabcd\nefgh\n»-----END PRIVATE KEY-----\"\n",
		"registry=https://npm.example.com/\n//npm.example.com/:_authToken=«abc»\n_auth = «dTpw»\n" +
			"//localhost:4873/:_authToken=dev\n//b.example.com/:_authToken=${NPM_TOKEN}\n",
	} {
		text := []byte(strings.NewReplacer("«", "", "»", "").Replace(file))
		if got := set.Replace(text, InSettings(text), func(s string) string { return "«" + s + "»" }); string(got) != file {
			t.Errorf("got\n%s\nwant\n%s", got, file)
		}
	}
}

func TestGitConfig(t *testing.T) {
	for text, want := range map[string]string{
		"\turl = https://me:pw@example.com/a.git\n":              "\turl = https://example.com/a.git\n",
		"[url \"https://ghp_0123456789abcdefgh@example.com/\"]":  "[url \"https://example.com/\"]",
		"url = https://storedword@example.com/a":                 "url = https://example.com/a",
		"extraheader = AUTHORIZATION: basic dTpw":                "extraheader = AUTHORIZATION: basic REDACTED",
		"helper = \"!f() { echo password=pw; }; f\"\n":           "helper = \"!f() { echo password=REDACTED; }; f\"\n",
		"note = storedword":                                      "note = REDACTED",
		"url = ssh://git@example.com/a\nurl = git@example.com:a": "url = ssh://git@example.com/a\nurl = git@example.com:a",
	} {
		if got := New("storedword").GitConfig([]byte(text)); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
