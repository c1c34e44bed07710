x-preset:
  entry: <% if .Key %><% quote "gcloud=" .Key %><% else %>gcloud<% end %>
<% if not .Key %>
credentials:
  gcloud: {source: <% quote "command:" .Command %>, cache_ttl: 3m}
<% end %>
profiles:
  default:
<%- if .Project %>
    vars:
      CLOUDSDK_CORE_PROJECT: <% quote .Project %>
<%- end %>
    hide: [<% quote .Dir %>]
