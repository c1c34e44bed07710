x-preset:
  notes: [store a personal or project access token; the one of glab's web login expires in two hours]

profiles:
  default:
    # Where glab keeps your own login.
    hide: ['${GLAB_CONFIG_DIR:-${XDG_CONFIG_HOME:-$HOME/.config}/glab-cli}/config.yml']
