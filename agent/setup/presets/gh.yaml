x-preset:
  needs: [github, github-runs]

tools:
  gh:
    binary: /usr/bin/gh
    env: {GH_TOKEN: github-token, GH_NO_UPDATE_NOTIFIER: "1"}
    request_env: [GH_REPO, NO_COLOR]
    # ([- ].*)? skips the flags that gh takes before and between a command's words.
    blocked_args:
      - pattern: '(?s)^([- ].*)?repo ([- ].*)?delete\b'
        match: command
        message: Repository deletion is blocked
      - pattern: '(?s)^([- ].*)?(ssh-key|gpg-key|repo ([- ].*)?deploy-key)\b'
        match: command
        message: Key management is blocked
    ask_args:
      - pattern: '(?s)^([- ].*)?pr ([- ].*)?merge\b'
        match: command
        message: A merge needs approval
      - pattern: '(?s)^([- ].*)?api .*(mergePullRequest|mergeBranch|enqueuePullRequest|enablePullRequestAutoMerge)'
        match: command
        message: A merge needs approval

profiles:
  default:
    tools: [gh]
    # Logs, archives and release files. They get no credential.
    egress: ['**.githubusercontent.com', codeload.github.com]
    # Where gh keeps your own login.
    hide: ['${GH_CONFIG_DIR:-${XDG_CONFIG_HOME:-$HOME/.config}/gh}/hosts.yml']
