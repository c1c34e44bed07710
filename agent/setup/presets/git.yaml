x-preset:
  needs: [github]

http_proxy:
  enabled: true
  routes:
    # git runs in the sandbox, hooks and all, and the proxy signs it in.
    - host: github.com
      inject: {header: Authorization, value: 'Basic x-access-token:{{github-token}}'}

profiles:
  default:
    routes: [github.com]
    # Where gh and git keep your own login.
    hide: ['${GH_CONFIG_DIR:-${XDG_CONFIG_HOME:-$HOME/.config}/gh}/hosts.yml', ~/.git-credentials]
