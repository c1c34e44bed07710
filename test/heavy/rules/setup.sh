#!/bin/sh
# Installs Gitea, git-lfs, a Kubernetes API server with kubectl, and the MCP SDK with its reference server.
set -eu

root=${XDG_CACHE_HOME:-$HOME/.cache}/clawagent-heavy
[ "$(id -u)" != 0 ] || root=/opt/clawagent-heavy

# conda FOLDER PROGRAM PACKAGE...
conda() {
	folder=$root/$1
	program=$2
	shift 2
	if [ ! -x "$folder/bin/$program" ] && command -v micromamba >/dev/null; then
		micromamba create -q -y -p "$folder" -c conda-forge "$@"
	fi
}

conda gitea gitea gitea
conda git-lfs git-lfs git-lfs
conda kubernetes kube-apiserver kubernetes-server kubernetes-client etcd
[ -d "$root/mcp/node_modules/@modelcontextprotocol/server-everything" ] ||
	npm install --silent --prefix "$root/mcp" @modelcontextprotocol/sdk@1 @modelcontextprotocol/server-everything
