// Package openclaw holds the OpenClaw plugin, for `clawagent init` to install.
package openclaw

import "embed"

// Files are the plugin's.
//
//go:embed index.js chat.js package.json openclaw.plugin.json
var Files embed.FS
