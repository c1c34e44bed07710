x-preset:
  secrets: {gemini: clawagent secret set gemini}

credentials:
  gemini:
    source: store:gemini
    hosts: [generativelanguage.googleapis.com]

profiles:
  default:
    # The agent gets a placeholder, which the proxy swaps for the key.
    env: {GEMINI_API_KEY: gemini}
