x-preset:
  needs: [github, github-runs]
  exact: true

tools:
  gh:
    binary: /usr/bin/gh
    env: {GH_TOKEN: github-token, GH_NO_UPDATE_NOTIFIER: "1"}
    request_env: [GH_REPO, NO_COLOR]
    # These give a plain reason early. The routes below hold whatever the arguments were.
    mode: allowlist
    allowed_args:
      - pattern: '(?s)^(auth|gist|issue|label|pr|release|repo|run|workflow) (list|view|status|diff|checks|checkout|clone|download|watch)( .*)?$'
        match: command
        message: gh is read-only here; put the command before its flags
      - pattern: '(?s)^(api|search|status|help|version|--help|--version)( .*)?$'
        match: command

http_proxy:
  enabled: true
  routes:
    - host: api.github.com
      allow: [GET /**, HEAD /**, POST /graphql]
      graphql:
        deny: ['mutation *']
    - host: github.com
      allow: [GET /**, HEAD /**, POST /*/*/git-upload-pack]
    - host: uploads.github.com
      allow: [GET /**]

profiles:
  default:
    tools: [gh]
    # Logs, archives and release files. They get no credential.
    egress: ['**.githubusercontent.com', codeload.github.com]
    # Where gh keeps your own login.
    hide: ['${GH_CONFIG_DIR:-${XDG_CONFIG_HOME:-$HOME/.config}/gh}/hosts.yml']
