x-preset:
  entry: <% if .Profile %><% quote "aws=" .Profile %><% else %>aws<% end %>
<%- if not .Region %>
  notes: ["no AWS region is set; add `vars: {AWS_REGION: ...}` to the profile"]
<%- end %>
<% if .Source %>
credentials:
  <% quote "aws-" .Profile %>: {source: <% quote .Source %>, cache_ttl: 5m}
<% end %>
profiles:
  default:
<%- if .Region %>
    vars:
      AWS_REGION: <% quote .Region %>
      AWS_DEFAULT_REGION: <% quote .Region %>
<%- end %>
    hide: [<% quote .Keys %>]
