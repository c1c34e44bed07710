http_proxy:
  routes:
    # Downloads and audits pass. To publish asks, whoever's key it is done with.
    - &npm
      host: registry.npmjs.org
      allow: [GET /**, HEAD /**, POST /-/npm/v1/security/**]
      otherwise: ask
    - {<<: *npm, host: registry.yarnpkg.com}
    - &downloads {host: pypi.org, allow: [GET /**, HEAD /**], otherwise: ask}
    - {<<: *downloads, host: files.pythonhosted.org}
    - {<<: *downloads, host: proxy.golang.org}
    - {<<: *downloads, host: sum.golang.org}
    - {<<: *downloads, host: index.crates.io}
    - {<<: *downloads, host: static.crates.io}
    - {<<: *downloads, host: rubygems.org}
    - {<<: *downloads, host: index.rubygems.org}
    - {<<: *downloads, host: repo.maven.apache.org}
    - {<<: *downloads, host: repo1.maven.org}
    - {<<: *downloads, host: plugins.gradle.org}
    - {<<: *downloads, host: services.gradle.org}
    - {<<: *downloads, host: api.nuget.org}
    - {<<: *downloads, host: repo.packagist.org}

profiles:
  default:
    routes:
      - registry.npmjs.org
      - registry.yarnpkg.com
      - pypi.org
      - files.pythonhosted.org
      - proxy.golang.org
      - sum.golang.org
      - index.crates.io
      - static.crates.io
      - rubygems.org
      - index.rubygems.org
      - repo.maven.apache.org
      - repo1.maven.org
      - plugins.gradle.org
      - services.gradle.org
      - api.nuget.org
      - repo.packagist.org
