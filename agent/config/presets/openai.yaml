credentials:
  openai:
    source: store:openai
    hosts: [api.openai.com]

http_proxy:
  routes:
    - {host: api.openai.com, other_credentials: ask}

profiles:
  default:
    # The agent gets a placeholder, which the proxy swaps for the key.
    # `codex exec` reads only the second.
    env: {OPENAI_API_KEY: openai, CODEX_API_KEY: openai}
