credentials:
  anthropic:
    source: store:anthropic
    hosts: [api.anthropic.com]

http_proxy:
  routes:
    - {host: api.anthropic.com, other_credentials: ask}

profiles:
  default:
    # The agent gets a placeholder, which the proxy swaps for the key.
    env: {ANTHROPIC_API_KEY: anthropic}
