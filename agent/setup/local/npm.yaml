x-preset: {}

profiles:
  default:
    # Where npm keeps your own login.
    hide: ['${NPM_CONFIG_USERCONFIG:-$HOME/.npmrc}']
