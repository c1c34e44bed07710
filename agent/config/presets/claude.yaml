profiles:
  default:
    # Where Claude Code logs in, reaches its model, and goes by itself at each start.
    egress: [api.anthropic.com, claude.ai, platform.claude.com, downloads.claude.ai, raw.githubusercontent.com]
