x-preset:
  secrets: {discord-token: clawagent secret set discord-token}

credentials:
  discord-token:
    source: store:discord-token
    hosts: [discord.com, '*.discord.gg']
    in: [header, 'websocket:d.token']

http_proxy:
  enabled: true
  routes:
    - host: discord.com
      # A webhook's address is a credential that a revoke cannot take back.
      deny: [/**/channels/*/webhooks**, /**/guilds/*/webhooks**, /api/webhooks/*, /api/*/webhooks/*]

profiles:
  default:
    routes: [discord.com]
    egress: [cdn.discordapp.com, media.discordapp.net]
    env: {DISCORD_BOT_TOKEN: discord-token}
