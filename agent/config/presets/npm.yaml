credentials:
  npm-token:
    source: store:npm-token
    hosts: [registry.npmjs.org]

http_proxy:
  routes:
    # npm runs in the sandbox, install scripts and all, and the proxy signs it in.
    - host: registry.npmjs.org
      inject: {header: Authorization, value: 'Bearer {{npm-token}}'}
      deny: [/-/npm/v1/tokens**, POST /-/npm/v1/user, /-/user/org.couchdb.user**, /-/v1/login, DELETE /**]
      ask: [PUT /**, POST /-/package/**, POST /-/stage/**]
      # Installs and audits pass. Whatever else could change the registry asks too.
      allow: [GET /**, HEAD /**, POST /-/npm/v1/security/**]
      otherwise: ask

profiles:
  default:
    routes: [registry.npmjs.org]
    # npm will not publish unless it sees a token. This is a placeholder.
    env: {'npm_config_//registry.npmjs.org/:_authToken': npm-token}
    # Where npm keeps your own login.
    hide: [~/.npmrc]
