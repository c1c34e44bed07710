x-preset:
  entry: <% quote "registry=" .User "@" .Host %>
  notes: [<% quote "the proxy signs in to " .Host " as " .User "; for another, use --tool registry=USER@HOST" %>]
<% if not .Hub %>
http_proxy:
  allow_private: [<% quote .Host %>]
<% end %>
profiles:
  default:
    # Where docker keeps your own login.
    hide: [<% quote .Logins %>]
