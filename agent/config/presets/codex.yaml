profiles:
  default:
    # Where Codex logs in, reaches its model, and goes by itself at each start.
    egress: [api.openai.com, auth.openai.com, ab.chatgpt.com, chatgpt.com, raw.githubusercontent.com]
