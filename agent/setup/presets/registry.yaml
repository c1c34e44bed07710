x-preset:
  secrets: {<% .Name %>: clawagent secret set <% .Name %>}
  notes: [<% quote "the proxy signs in to " .Host " as " .User "; for another, use --tool registry=USER@HOST" %>]

credentials:
  <% .Name %>:
    source: store:<% .Name %>
    hosts: <% if .Hub %>[registry-1.docker.io, index.docker.io]<% else %>[<% quote .Host %>]<% end %>

http_proxy:
  enabled: true
<%- if not .Hub %>
  allow_private: [<% quote .Host %>]
<%- end %>
  routes:
    # crane, skopeo and the like run in the sandbox with no login. The proxy keeps the registry's tokens.
    - host: <% if .Hub %>registry-1.docker.io<% else %><% quote .Host %><% end %>
      inject: {header: Authorization, value: <% quote "Basic " .User ":{{" .Name "}}" %>}
      oci:
        allow: ['pull **']
        otherwise: ask
<%- if .Hub %>
        realm: https://auth.docker.io/token
    - host: index.docker.io
      inject: {header: Authorization, value: <% quote "Basic " .User ":{{" .Name "}}" %>}
      oci: {allow: ['pull **'], otherwise: ask, realm: 'https://auth.docker.io/token'}
<%- end %>

profiles:
  default:
<%- if .Hub %>
    routes: [registry-1.docker.io, index.docker.io]
    egress: [production.cloudflare.docker.com, production.cloudfront.docker.com]
<%- else %>
    routes: [<% quote .Host %>]
<%- end %>
<%- if eq .Host "ghcr.io" %>
    egress: [pkg-containers.githubusercontent.com]
<%- end %>
    # Where docker keeps your own logins.
    hide: [<% quote .Logins %>]
