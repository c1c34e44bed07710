x-preset:
  needs: [parts/github, parts/github-account, parts/github-writes, parts/github-login]
