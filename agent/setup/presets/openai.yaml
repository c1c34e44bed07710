x-preset:
  secrets: {openai: clawagent secret set openai}

credentials:
  openai:
    source: store:openai
    hosts: [api.openai.com]

profiles:
  default:
    # The agent gets a placeholder, which the proxy swaps for the key.
    # `codex exec` reads only the second.
    env: {OPENAI_API_KEY: openai, CODEX_API_KEY: openai}
