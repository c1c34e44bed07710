tools:
  gh:
    binary: /usr/bin/gh
    env: {GH_TOKEN: github-token, GH_NO_UPDATE_NOTIFIER: "1"}
    request_env: [GH_REPO, NO_COLOR]
    # These give a plain reason early. ([- ].*)? skips the flags that gh takes before and between a command's words.
    blocked_args:
      - pattern: '(?s)^([- ].*)?repo ([- ].*)?delete\b'
        match: command
        message: Repository deletion is blocked
      - pattern: '(?s)^([- ].*)?(ssh-key|gpg-key|repo ([- ].*)?deploy-key)\b'
        match: command
        message: Key management is blocked

profiles:
  default:
    tools: [gh]
    # These get no credential.
    egress:
      - '**.githubusercontent.com'
      - codeload.github.com
      # The logs and artifacts of workflow runs. A wildcard would also match strangers' storage.
      - productionresultssa0.blob.core.windows.net
      - productionresultssa1.blob.core.windows.net
      - productionresultssa2.blob.core.windows.net
      - productionresultssa3.blob.core.windows.net
      - productionresultssa4.blob.core.windows.net
      - productionresultssa5.blob.core.windows.net
      - productionresultssa6.blob.core.windows.net
      - productionresultssa7.blob.core.windows.net
      - productionresultssa8.blob.core.windows.net
      - productionresultssa9.blob.core.windows.net
      - productionresultssa10.blob.core.windows.net
      - productionresultssa11.blob.core.windows.net
      - productionresultssa12.blob.core.windows.net
      - productionresultssa13.blob.core.windows.net
      - productionresultssa14.blob.core.windows.net
      - productionresultssa15.blob.core.windows.net
      - productionresultssa16.blob.core.windows.net
      - productionresultssa17.blob.core.windows.net
      - productionresultssa18.blob.core.windows.net
      - productionresultssa19.blob.core.windows.net
