package mint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"
)

// A ServiceAccount signs for itself. The field names are those of Google's key files.
type ServiceAccount struct {
	Issuer   string `json:"client_email"`
	Key      string `json:"private_key"`
	KeyID    string `json:"private_key_id"`
	TokenURL string `json:"token_uri"`
}

// ReadServiceAccount reads Google's key file, or a private key alone.
func ReadServiceAccount(text string) ServiceAccount {
	var account ServiceAccount
	if json.Unmarshal([]byte(text), &account) != nil {
		return ServiceAccount{Key: text}
	}
	return account
}

// JWTBearer gets a token by RFC 7523. subject, if not empty, is the user to act as.
func (c Client) JWTBearer(ctx context.Context, account ServiceAccount, subject string) (*oauth2.Token, error) {
	c.TokenURL = cmp.Or(c.TokenURL, account.TokenURL)
	if err := CheckURL(c.TokenURL); err != nil {
		return nil, fmt.Errorf("oauth2.token_url %w; add it", err)
	}
	issuer := cmp.Or(account.Issuer, c.ID)
	if issuer == "" {
		return nil, errors.New("the source is not a service account's key file; use that, or add oauth2.client_id")
	}
	claims := jwt.MapClaims{"aud": c.TokenURL, "scope": strings.Join(c.Scopes, " ")}
	var scopes []string
	if account.Issuer == "" { // the RFC wants these, and Google does not
		subject = cmp.Or(subject, issuer)
		scopes = c.Scopes
	} else {
		c.ID = ""
	}
	if subject != "" {
		claims["sub"] = subject
	}
	assertion, err := Sign(account.Key, account.KeyID, issuer, claims)
	if err != nil {
		return nil, fmt.Errorf("the source's key %w; use the whole file that the provider gave you", err)
	}
	form := c.extras()
	form.Set("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer")
	form.Set("assertion", assertion)
	return c.grant(ctx, form, scopes)
}

// Sign makes a JWT that lasts ten minutes, dated a minute back to allow for clock drift. extra has any other claims.
func Sign(keyPEM, keyID, issuer string, extra jwt.MapClaims) (string, error) {
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(keyPEM))
	if err != nil {
		return "", errors.New("is not an RSA key in PEM form")
	}
	start := time.Now().Add(-time.Minute)
	claims := jwt.MapClaims{"iss": issuer, "iat": start.Unix(), "exp": start.Add(10 * time.Minute).Unix()}
	maps.Copy(claims, extra)
	token := jwt.NewWithClaims(jwt.SigningMethodRS256, claims)
	if keyID != "" {
		token.Header["kid"] = keyID
	}
	return token.SignedString(key)
}
