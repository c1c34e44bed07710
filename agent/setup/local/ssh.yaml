x-preset:
  notes:
    - <% quote "if you have never connected to it, run `ssh " .Alias "` once outside, so that known_hosts has its key" %>
<%- if not .File %>
    - its key stays in your own agent, so add it there with ssh-add
<%- end %>
<%- if .Jump %>
    - <% quote "it is reached through " .Jump "; add that with --tool ssh=HOST too" %>
<%- end %>
<% if .File %>
credentials:
  <% .Key %>:
    source: <% quote "file:" .File %>
<% end %><%- if .Private %>
http_proxy:
  allow_private: [<% quote .Private %>]
<% end %>
profiles:
  default:
    ssh:
      - {key: <% quote .Key %>, hosts: [<% quote .Login %>]}
