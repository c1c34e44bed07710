x-preset:
  secrets: {telegram-token: clawagent secret set telegram-token}

credentials:
  telegram-token:
    source: store:telegram-token
    hosts: [api.telegram.org]
    in: ['path:/bot{}/', 'path:/file/bot{}/']

http_proxy:
  enabled: true
  routes:
    - host: api.telegram.org
      deny:
        # A webhook would go on sending the bot's messages away after a revoke.
        - /**/setWebhook**
        - /**/logOut**
        - /**BotToken**
        # With no method in the path, the server takes one from the body.
        - /*/
        - /*/test/**

profiles:
  default:
    routes: [api.telegram.org]
    env: {TELEGRAM_BOT_TOKEN: telegram-token}
