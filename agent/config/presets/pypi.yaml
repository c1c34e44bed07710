credentials:
  pypi-token:
    source: store:pypi-token
    hosts: [upload.pypi.org]

http_proxy:
  routes:
    # A release cannot be replaced, so each upload asks.
    - host: upload.pypi.org
      inject: {header: Authorization, value: 'Basic __token__:{{pypi-token}}'}
      allow: [GET /**]
      otherwise: ask
    - {host: pypi.org, allow: [GET /**, HEAD /**], otherwise: ask}
    - {host: files.pythonhosted.org, allow: [GET /**, HEAD /**], otherwise: ask}

profiles:
  default:
    routes: [upload.pypi.org, pypi.org, files.pythonhosted.org]
    # twine, uv and Poetry will not upload unless they see a token. These are placeholders.
    env: {TWINE_PASSWORD: pypi-token, UV_PUBLISH_TOKEN: pypi-token, POETRY_PYPI_TOKEN_PYPI: pypi-token}
    # Where twine keeps your own login.
    hide: [~/.pypirc]
