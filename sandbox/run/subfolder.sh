#!/bin/sh
# This is git for a session whose workspace is one folder of a repository. git would move HEAD and then fail
# to update the read-only rest of the work tree, so such a command is refused before it has changed anything.
# claw-run puts the values of git, top and folder after the first line.

# where passes the command's own -C on.
where() { "$git" -C "${dir:-.}" "$@" 2>/dev/null; }

# refuse_if ends the command if two commits, or the two sides of a range, differ outside the workspace.
refuse_if() {
	[ "$(where rev-parse --show-toplevel)" = "$top" ] || return 0
	first=$(where diff --name-only "$@" -- ":(top)" ":(top,exclude,literal)$folder" | head -n 1)
	[ -n "$first" ] || return 0
	echo "claw-run: git $command would change $first, which is outside the workspace, so nothing was changed;" \
		"for that, start the session with --workspace $top" >&2
	exit 1
}

check() {
	dir= command= target= hard= paths=
	while [ $# -gt 0 ] && [ -z "$command" ]; do
		case $1 in
		-C) dir=$2 && shift ;;
		-c) shift ;;
		-*) ;;
		*) command=$1 ;;
		esac
		[ $# -gt 0 ] && shift
	done
	case $command in switch | checkout | reset | merge | rebase | pull | cherry-pick | revert) ;; *) return ;; esac
	words=
	while [ $# -gt 0 ]; do
		case $command:$1 in
		*:--) paths=$2 && break ;;
		*:--abort | *:--continue | *:--skip | *:--quit | *:--help | *:-h) return ;;
		*:--hard | *:--keep | *:--merge) hard=1 ;;
		switch:-[cC] | switch:--create | switch:--force-create | checkout:-[bB] | checkout:-q[bB] | switch:-q[cC] | \
			merge:-[mFsX] | pull:-[sX] | rebase:-[xsX] | *:--orphan) [ $# -gt 1 ] && shift ;;
		*:-) target=@{-1} ;;
		*:-*) ;;
		checkout:*) [ -n "$target" ] && paths=$1 || target=$1 ;;
		*) target=${target:-$1} words="$words $1" ;;
		esac
		shift
	done
	case $command in
	switch | checkout)
		[ -n "$target" ] && [ -z "$paths" ] || return
		commit=$(where rev-parse -q --verify "$target^{commit}" ||
			where for-each-ref --count=1 --format='%(objectname)' "refs/remotes/*/$target")
		[ -z "$commit" ] || refuse_if HEAD "$commit"
		;;
	reset) [ -z "$hard" ] || refuse_if HEAD "${target:-HEAD}" ;;
	merge) refuse_if "HEAD...${target:-@{upstream\}}" ;;
	rebase) refuse_if HEAD "${target:-@{upstream\}}" ;;
	pull) where fetch -q $words && refuse_if HEAD...FETCH_HEAD ;;
	*) for commit in $(where rev-list --no-walk $words); do refuse_if "$commit^" "$commit"; done ;;
	esac
}

check "$@"
exec "$git" "$@"
