package gcs

import (
	"net/http"
	"strings"
	"testing"

	"clawagent/agent/door/http/protocol"
	"clawagent/agent/policy/rule"
)

func TestAnUploadThatMayShareItsObjectIsToldApart(t *testing.T) {
	const (
		stores, configures = "upload B", "upload B; configure B"
		json, related      = "Content-Type: application/json", "Content-Type: multipart/related; boundary='==1=='"
		public             = `{"name": "a", "acl": [{"entity": "allUsers", "role": "READER"}]}`
	)
	parts := func(metadata string) string {
		return "--==1==\nContent-Type: application/json\n\n" + metadata + "\n--==1==\n\n" + strings.Repeat(public, 5000) + "\n--==1==--\n"
	}
	for _, c := range []struct{ query, header, body, want string }{
		{"uploadType=media&name=a&ifGenerationMatch=0", json, public, stores},
		{"uploadType=resumable&upload_id=1", json, public, stores},
		{"uploadType=resumable&name=a", json, "", stores},
		{"uploadType=resumable", json, `{"name": "a", "acl": [], "temporaryHold": false}`, stores},
		{"uploadType=multipart&alt=json", related, parts(`{"name": "a", "metadata": {"acl": "b"}}`), stores},
		{"uploadType=multipart", `Content-Type: multipart/related; boundary="==1=="`, parts(`{}`), stores},

		{"uploadType=media&predefinedAcl=publicRead", json, "a", configures},
		{"uploadType=media&a;predefinedAcl=publicRead", json, "a", configures},
		{"uploadType=media&uploadType=resumable", json, public, configures},
		{"uploadType=media", "X-Goog-Acl: public-read", "a", configures},
		{"uploadType=media", "X-Amz-Acl: public-read", "a", configures},
		{"uploadType=media", related, parts(public), configures},
		{"name=a", json, public, configures},
		{"uploadType=resumable", json, public, configures},
		{"uploadType=resumable", json, `{"retention": {"mode": "Locked"}}`, configures},
		{"uploadType=resumable", json, `{"acl": [{}], "acl": []}`, configures},
		{"uploadType=resumable", "Content-Encoding: gzip", `{}`, configures},
		{"uploadType=multipart", related, parts(public), configures},
		{"uploadType=multipart", related, "a preamble\n" + parts(`{}`), configures},
		{"uploadType=multipart", related, strings.Replace(parts(`{}`), "\n", "\nContent-Transfer-Encoding: quoted-printable\n", 1), configures},
	} {
		name, value, _ := strings.Cut(c.header, ": ")
		reading, err := Read(&protocol.Request{
			Path: "/resumable/upload/storage/v1/b/B/o", Query: c.query, Header: http.Header{name: {value}},
			Length: int64(len(c.body)), Body: strings.NewReader(c.body),
		})
		if got := strings.Join(rule.OpStrings(reading.Ops), "; "); err != nil || got != c.want {
			t.Errorf("%s, %s, %.90q: got %q, %v", c.query, c.header, c.body, got, err)
		}
	}
}
