package webhook

import (
	"context"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

const signatureHeader = "X-Hub-Signature-256"

// bears compares hashes, so that the time taken does not show the token's length either.
func bears(h http.Header, token string) bool {
	scheme, given, _ := strings.Cut(h.Get("Authorization"), " ")
	got := sha256.Sum256([]byte(strings.TrimSpace(given)))
	want := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return hmac.Equal(got[:], want[:]) && strings.EqualFold(scheme, "Bearer")
}

func signs(h http.Header, token string, body []byte) bool {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write(body)
	return hmac.Equal([]byte(h.Get(signatureHeader)), fmt.Appendf(nil, "sha256=%x", mac.Sum(nil)))
}

// deliveryID gives each repeat of a signed body the same run id, which takes the
// token to work out. X-GitHub-Delivery would not do: the signature does not cover it.
func deliveryID(token, agent string, body []byte) string {
	id, _ := hkdf.Key(sha256.New, []byte(token), nil,
		fmt.Sprintf("clawagent webhook run %s %x", agent, sha256.Sum256(body)), idBytes)
	return hex.EncodeToString(id)
}

// A miss is a token that was read for a caller who did not have it.
type miss struct {
	token string
	at    time.Time
}

// authenticate returns the token that a call has shown. The source is read for
// each call, so that a change or a lock counts at once. For wrong guesses it is read
// only once a second, since it may be a program or a paid service.
func (d *Door) authenticate(c *call, credential string, body []byte) (string, *refusal) {
	if c.Header.Get("Authorization") == "" && c.Header.Get(signatureHeader) == "" {
		return "", unauthorized
	}
	shows := func(token string) bool { return bears(c.Header, token) || signs(c.Header, token, body) }
	d.mu.Lock()
	last := d.missed[credential]
	d.mu.Unlock()
	if time.Since(last.at) < time.Second && !shows(last.token) {
		return "", unauthorized
	}
	token, err := d.read(credential)
	if err != nil {
		return "", &refusal{
			http.StatusServiceUnavailable,
			"The webhook's token cannot be read; see `clawagent why`",
			err,
		}
	}
	c.trusted = shows(token)
	if !c.trusted {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.missed[credential] = miss{token, time.Now()}
		return "", unauthorized
	}
	return token, nil
}

// read lets callers share a read of the source, so none of them may cancel it.
// A failure is shared for a second, or each guess would run a broken source again.
func (d *Door) read(credential string) (string, error) {
	token, err, _ := d.reads.Do(credential, func() (any, error) {
		token, err := d.Secret(context.Background(), credential)
		if err != nil {
			time.Sleep(time.Second)
		}
		return token, err
	})
	return token.(string), err
}

// strangersPerHour is how many refusals of callers with no token are logged.
const strangersPerHour = 20

// An allowance keeps strangers from filling the log.
type allowance struct {
	mu            sync.Mutex
	since         time.Time
	used, skipped int
}

// take reports whether to log a refusal, and what to add to its record.
func (a *allowance) take(now time.Time) (remark string, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now.Sub(a.since) >= time.Hour {
		a.since = now
		a.used = 0
	}
	a.used++
	switch {
	case a.used > strangersPerHour:
		a.skipped++
		return "", false
	case a.used == strangersPerHour:
		remark = "; for up to an hour, further refusals of callers with no token are only counted"
	case a.skipped > 0:
		remark = fmt.Sprintf("; %d refusals before this one were not logged", a.skipped)
		a.skipped = 0
	}
	return remark, true
}

func (d *Door) logRefusal(c *call, no *refusal) {
	if !c.trusted {
		remark, ok := d.strangers.take(time.Now())
		c.record.Summary += remark
		if !ok {
			return
		}
	}
	cause := errors.New(no.text)
	if no.cause != nil {
		cause = no.cause
	} else if no == unauthorized {
		cause = errors.New("no valid token; send it in the Authorization header, or sign the body as GitHub does")
	}
	c.record.Status = no.status
	_ = d.Policy.Refuse(nil, c.record, cause)
}
