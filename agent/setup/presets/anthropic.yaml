x-preset:
  secrets: {anthropic: clawagent secret set anthropic}

credentials:
  anthropic:
    source: store:anthropic
    hosts: [api.anthropic.com]

profiles:
  default:
    # The agent gets a placeholder, which the proxy swaps for the key.
    env: {ANTHROPIC_API_KEY: anthropic}
