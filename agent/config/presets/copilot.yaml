profiles:
  default:
    # Where Copilot CLI logs in, reaches its model, and goes by itself at each start.
    egress: ['**.githubcopilot.com', api.github.com, github.com]
