credentials:
  gemini:
    source: store:gemini
    hosts: [generativelanguage.googleapis.com]

http_proxy:
  routes:
    - {host: generativelanguage.googleapis.com, other_credentials: ask}

profiles:
  default:
    # The agent gets a placeholder, which the proxy swaps for the key.
    env: {GEMINI_API_KEY: gemini}
