x-preset:
  takes: [host]
<%- if not .Host %>
  lacks: needs a cluster's address and login; run `clawagent init --tool kubectl=CONTEXT`, which finds them
<%- end %>

http_proxy:
  routes:
    - host: <% quote .Host %>
      kubernetes:
        deny: ['* */secrets']
        allow: ['get,list,watch **', 'create -/selfsubject*']
        otherwise: ask
