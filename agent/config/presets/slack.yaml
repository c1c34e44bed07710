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
  routes:
    - host: slack.com
      # These hand out tokens, or end them.
      deny: [/api/oauth.**, /api/openid.**, /api/tooling.**, /api/auth.revoke**, /api/apps.uninstall**]
      allow:
        - /api/api.test
        - /api/auth.test
        - /api/apps.connections.open
        - /api/bots.info
        - /api/team.info
        - /api/emoji.list
        - /api/chat.postMessage
        - /api/chat.postEphemeral
        - /api/chat.update
        - /api/chat.delete
        - /api/chat.getPermalink
        - /api/chat.startStream
        - /api/chat.appendStream
        - /api/chat.stopStream
        - /api/assistant.threads.setStatus
        - /api/assistant.threads.setTitle
        - /api/assistant.threads.setSuggestedPrompts
        - /api/conversations.list
        - /api/conversations.info
        - /api/conversations.history
        - /api/conversations.replies
        - /api/conversations.members
        - /api/conversations.open
        - /api/conversations.mark
        - /api/reactions.add
        - /api/reactions.remove
        - /api/reactions.get
        - /api/reactions.list
        - /api/pins.add
        - /api/pins.remove
        - /api/pins.list
        - /api/users.list
        - /api/users.info
        - /api/users.conversations
        - /api/users.lookupByEmail
        - /api/users.getPresence
        - /api/users.profile.get
        - /api/usergroups.list
        - /api/files.info
        - /api/files.list
        - /api/files.getUploadURLExternal
        - /api/files.completeUploadExternal
        - /api/views.open
        - /api/views.push
        - /api/views.update
        - /api/views.publish
      otherwise: ask
    - host: files.slack.com
      allow: [GET /files-pri/**, GET /files-tmb/**, POST /upload/**]
      otherwise: ask

profiles:
  default:
    routes: [slack.com, files.slack.com]
    # Socket Mode's WebSocket needs no token. A wildcard would also match strangers' webhooks and workspaces.
    egress: [wss.slack.com, wss-primary.slack.com, wss-backup.slack.com]
    env: {SLACK_BOT_TOKEN: slack-bot-token, SLACK_APP_TOKEN: slack-app-token}
