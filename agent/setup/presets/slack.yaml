x-preset:
  secrets:
    slack-bot-token: clawagent secret set slack-bot-token
    slack-app-token: clawagent secret set slack-app-token

credentials:
  slack-bot-token:
    source: store:slack-bot-token
    hosts: [slack.com, files.slack.com]
    in: [header, 'form:token']
  # Only Socket Mode needs this one.
  slack-app-token:
    source: store:slack-app-token
    hosts: [slack.com]
    in: [header, 'form:token']
    placeholder: xapp-{}

http_proxy:
  enabled: true
  routes:
    - host: slack.com
      # These hand out tokens, or end them.
      deny: [/api/oauth.**, /api/openid.**, /api/tooling.**, /api/auth.revoke**, /api/apps.uninstall**]

profiles:
  default:
    routes: [slack.com]
    # Socket Mode's WebSocket needs no token.
    egress: ['*.slack.com']
    env: {SLACK_BOT_TOKEN: slack-bot-token, SLACK_APP_TOKEN: slack-app-token}
