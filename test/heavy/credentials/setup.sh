#!/bin/sh
# Installs MinIO, the aws CLI, boto3, twine, Gitea, crane, a Kubernetes API server with kubectl, and oidc-provider.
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

conda minio minio minio-server
conda aws aws awscli boto3 twine
conda crane crane crane
conda gitea gitea gitea
conda kubernetes kube-apiserver kubernetes-server kubernetes-client etcd
[ -d "$root/oidc/node_modules/oidc-provider" ] || npm install --silent --prefix "$root/oidc" oidc-provider@9
