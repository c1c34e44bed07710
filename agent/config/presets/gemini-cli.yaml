profiles:
  default:
    # Where Gemini CLI logs in, reaches its model, and goes by itself at each start.
    egress: [generativelanguage.googleapis.com, cloudcode-pa.googleapis.com, oauth2.googleapis.com, play.googleapis.com]
