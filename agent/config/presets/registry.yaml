<%- $host := host .Choice %><% $name := print "registry-" (plain $host) %>
<%- $hub := eq $host "docker.io" "index.docker.io" "registry-1.docker.io" %>
<%- $login := quote "Basic " (user .Choice) ":{{" $name "}}" %>
x-preset:
  takes: [choice]
<%- if not (user .Choice) %>
  lacks: needs a user and a host; write registry=USER@HOST
<%- end %>

credentials:
  <% $name %>:
    source: store:<% $name %>
    hosts: <% if $hub %>[registry-1.docker.io, index.docker.io]<% else %>[<% quote $host %>]<% end %>

http_proxy:
  routes:
    # crane, skopeo and the like run in the sandbox with no login. The proxy keeps the registry's tokens.
    - &registry
      host: <% if $hub %>registry-1.docker.io<% else %><% quote $host %><% end %>
      inject: {header: Authorization, value: <% $login %>}
      oci:
        allow: ['pull **']
        otherwise: ask
<%- if $hub %>
        realm: https://auth.docker.io/token
    - {<<: *registry, host: index.docker.io}
<%- end %>

profiles:
  default:
<%- if $hub %>
    routes: [registry-1.docker.io, index.docker.io]
    egress: [production.cloudflare.docker.com, production.cloudfront.docker.com]
<%- else %>
    routes: [<% quote $host %>]
<%- end %>
<%- if eq $host "ghcr.io" %>
    egress: [pkg-containers.githubusercontent.com]
<%- end %>
    # Where docker keeps your own logins.
    hide: [~/.docker/config.json]
