package agent

import (
	"context"
	"fmt"
	"strings"

	"clawagent/agent/config"
	"clawagent/agent/internal/egress"
	"clawagent/backends"
)

// Login gets a credential its first refresh token. Its requests take the config's way out.
func Login(ctx context.Context, c *config.Config, name string, login backends.Login) error {
	credential, ok := c.Credentials[name]
	if !ok {
		return fmt.Errorf("the config has no credential %q; add it, or name one of: %s",
			name, strings.Join(config.Names(c.Credentials), ", "))
	}
	login.Transport = egress.Own(func() *config.Config { return c })
	return login.Run(ctx, credential.Backend)
}
