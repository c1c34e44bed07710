package signin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"clawagent/agent/config"
	"clawagent/agent/door/http/protocol/aws"
	"clawagent/agent/policy/rule"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"
)

// presignKeys are the parts of a query that make up a presigned URL's signature, in either version.
var presignKeys = []string{
	"X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date", "X-Amz-Expires", "X-Amz-SignedHeaders", "X-Amz-Signature",
	"X-Amz-Security-Token", "X-Amz-Content-Sha256", "AWSAccessKeyId", "Signature", "Expires", "x-amz-security-token",
}

// A Signature is what a request that was signed with a placeholder is to be signed anew for.
type Signature struct {
	scope aws.Scope
	path  string
	query url.Values // without the client's signature
	// guessed is set if neither the signature nor the host names a region, as in the URLs that boto3 presigns.
	guessed bool
}

// FindSignature returns nil unless a request was signed with the placeholder.
// It returns an error if the credential may not sign it.
func FindSignature(p Parts, to rule.Endpoint, placeholder string, bindings config.Bindings) (*Signature, error) {
	if !strings.Contains(p.Header.Get("Authorization")+p.Query, placeholder) {
		return nil, nil
	}
	query, _ := url.ParseQuery(p.Query) // the protocol's reader refuses a broken one
	scope, err := aws.ScopeOf(p.Header, query)
	if err != nil || scope == nil || scope.KeyID != placeholder {
		return nil, err
	}
	s := &Signature{scope: *scope, path: p.Path, query: query}
	if err := s.checkHost(to, bindings); err != nil {
		return nil, err
	}
	if !strings.HasPrefix(p.Header.Get("Authorization"), "AWS4-") {
		if err := checkExpiry(query); err != nil {
			return nil, err
		}
		for _, key := range presignKeys {
			query.Del(key)
		}
	}
	return s, checkPayload(p.Header.Get(payloadHeader))
}

func (s *Signature) checkHost(to rule.Endpoint, bindings config.Bindings) error {
	service := s.scope.Service
	host, atAWS := aws.ParseHost(to.Host)
	s.guessed = s.scope.Region == "" && host.Region == ""
	s.scope.Region = cmp.Or(s.scope.Region, host.Region, "us-east-1")
	switch {
	case atAWS && host.Customer && !bindings.Name(to):
		return fmt.Errorf("%s belongs to a customer of AWS, so a wildcard does not sign for it; "+
			"if it is yours, add that very name to the credential's hosts", to.Host)
	case atAWS:
		return host.Check(&s.scope)
	case service == aws.S3 || slices.Contains(strings.Split(to.Host, "."), service) || bindings.ListService(service):
		return nil
	}
	return fmt.Errorf("the request is signed for %s, but a host outside AWS is taken for s3; "+
		"if %s serves it, add `services: [%[1]s]` to the credential", service, to.Host)
}

// checkExpiry does the server's part, since the server will see a fresh signature.
func checkExpiry(query url.Values) error {
	start := time.Unix(0, 0)
	if query.Has("X-Amz-Credential") {
		start, _ = time.Parse("20060102T150405Z", query.Get("X-Amz-Date"))
	}
	seconds, _ := strconv.ParseInt(cmp.Or(query.Get("X-Amz-Expires"), query.Get("Expires")), 10, 64)
	if time.Now().Unix() > start.Unix()+seconds {
		return errors.New("the presigned URL has expired; make a new one")
	}
	return nil
}

// Signing signs a request with the secret of a credential, which is ID:SECRET[:TOKEN].
func (s *Signature) Signing(next Send, secret string) Send {
	send := s.signing(next, secret)
	return func(r *http.Request) (*http.Response, error) {
		reply, err := send(r)
		if err != nil || !s.guessed || r.Body != nil || reply.StatusCode != http.StatusBadRequest {
			return reply, err
		}
		region := reply.Header.Get("X-Amz-Bucket-Region")
		if region == "" {
			return reply, nil
		}
		_ = reply.Body.Close()
		s.scope.Region = region
		return send(r)
	}
}

func (s *Signature) signing(next Send, secret string) Send {
	var keys sdk.Credentials
	keys.AccessKeyID, secret, _ = strings.Cut(secret, ":")
	keys.SecretAccessKey, keys.SessionToken, _ = strings.Cut(secret, ":")
	return func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		for _, name := range []string{"Authorization", "X-Amz-Date", "X-Amz-Security-Token"} {
			delete(r.Header, name)
		}
		r.Header.Set("Accept-Encoding", "identity") // so that the signature can be found in the reply
		hash, release, err := preparePayload(r, aws.IsS3(s.scope.Service))
		if err != nil {
			return nil, err
		}
		if err := s.sign(r, keys, hash); err != nil {
			release()
			return nil, err
		}
		reply, err := next(r)
		if err != nil {
			release()
			return nil, err
		}
		// Whoever has the signature can repeat the request for a quarter of an hour.
		_, signature, _ := strings.Cut(r.Header.Get("Authorization"), "Signature=")
		conceal(reply, signature, release)
		return reply, nil
	}
}

// sign shows the signer only what is to be signed, since it would sign every header.
func (s *Signature) sign(r *http.Request, keys sdk.Credentials, hash string) error {
	isS3 := aws.IsS3(s.scope.Service)
	sent := s.path
	signed := path.Clean(sent)
	if isS3 { // where a path is a key, with its // and .. kept
		key, err := url.PathUnescape(sent)
		if err != nil {
			return errors.New("the path has a broken % escape; write a % as %25")
		}
		sent = httpbinding.EscapePath(key, false)
		signed = sent
	} else if signed != "/" && strings.HasSuffix(sent, "/") {
		signed += "/"
	}
	stub := &http.Request{
		Method: r.Method,
		Host:   r.Host,
		URL:    &url.URL{Scheme: "https", Opaque: "//host" + signed, RawQuery: s.query.Encode()},
		Header: http.Header{},
	}
	for name, values := range r.Header {
		lower := strings.ToLower(name)
		if strings.HasPrefix(lower, "x-amz-") || lower == "content-type" || slices.Contains(s.scope.Headers, lower) {
			stub.Header[name] = values
		}
	}
	delete(stub.Header, "Content-Length")
	err := signer.NewSigner().SignHTTP(r.Context(), keys, stub, hash, s.scope.Service, s.scope.Region, time.Now(),
		func(o *signer.SignerOptions) { o.DisableURIPathEscaping = isS3 })
	if err != nil {
		return err
	}
	for name, values := range stub.Header {
		r.Header[name] = values
	}
	r.URL.RawQuery = stub.URL.RawQuery
	r.URL.Opaque = ""
	r.URL.RawPath = sent
	r.URL.Path, err = url.PathUnescape(sent)
	return err
}
