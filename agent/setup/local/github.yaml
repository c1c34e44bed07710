x-preset:
  secrets: {github-token: gh auth token | clawagent secret set github-token}

profiles:
  default:
    # Where gh keeps your own login.
    hide: ['${GH_CONFIG_DIR:-${XDG_CONFIG_HOME:-$HOME/.config}/gh}/hosts.yml']
