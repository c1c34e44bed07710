x-preset:
  needs: [claude, codex, copilot, cursor, gemini-cli]
