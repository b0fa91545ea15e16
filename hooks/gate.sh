#!/bin/sh
# git-loop gate. `git loop init` wrote this file, and `git loop uninstall` removes it.
{ # The shell runs nothing until it has read the closing brace, so a copy that was cut short refuses.
# It starts Python only when there is something to judge, then runs the hook that would have run without it.
hook=@HOOK@
tool=@TOOL@
redirected=@REDIRECTED@

here=${0%/*}
common=$here/..${redirected:+/..}

judge() {
    [ -x "$tool" ] || tool=$(command -v git-loop)
    status=127
    [ -z "$tool" ] || { "$tool" hook "$hook" "$@"; status=$?; }
    [ "$status" -lt 126 ] || {
        echo "error: git-loop guards this repository, and it cannot be run" >&2
        echo "hint: install it again and run: git loop init" >&2
        echo "hint: or skip the gate this once with --no-verify, or for good by deleting $0" >&2
    }
    return "$status"
}

guarded() {
    case $GIT_DIR in */worktrees/loop-*) return 0 ;; esac
    read -r head 2>/dev/null <"${GIT_DIR:-.git}/HEAD" || head="ref: $(git symbolic-ref -q HEAD)"
    [ -r "$common/loop/protected" ] || return 0
    case $head in */.invalid) return 0 ;; esac
    while read -r pattern; do
        [ "$pattern" != "# end" ] || return 1
        case $head in "ref: refs/heads/"$pattern) return 0 ;; esac
    done <"$common/loop/protected"
    return 0 # The list was cut short.
}

replay() { [ -z "$updates" ] || printf '%s\n' "$updates"; }

uses_lfs() {
    command -v git-lfs >/dev/null && { [ -d "$common/lfs/objects" ] || git config lfs.storage >/dev/null; }
}

theirs=$here.before-loop/$hook
if [ -n "$redirected" ] && [ ! -x "$theirs" ]; then
    folder=$common/hooks
    while read -r each; do
        case $each in */loop/hooks | "") ;; *) folder=$each ;; esac
    done <<END
$(git config --type=path --get-all core.hooksPath)
END
    # An ignored folder, such as husky's, exists only in the main checkout.
    [ -d "$folder" ] || folder=$common/../$folder
    theirs=$folder/$hook
fi
# The pre-commit framework is running us as the hook that it replaced, and must not run inside itself.
[ -n "$PRE_COMMIT_RUNNING_LEGACY" ] && grep -qs pre-commit.com "$theirs" && theirs=$theirs.legacy

# lefthook writes its hooks over ours when it runs after its config has changed.
finish() {
    status=$?
    { read -r mark && read -r mark; } <"$0"
    case $mark in "# git-loop gate."*) ;; *) [ ! -e "$common/loop/gitconfig" ] || "$tool" init >/dev/null ;; esac
    exit "$status"
}

case $hook in
pre-commit | pre-merge-commit)
    if guarded; then judge || exit; fi
    [ ! -x "$theirs" ] || "$theirs" "$@"
    finish
    ;;
post-rewrite)
    updates=$(cat)
    if [ -x "$tool" ] && guarded; then replay | judge "$@"; fi
    [ ! -x "$theirs" ] || replay | "$theirs" "$@"
    finish
    ;;
pre-push | pre-receive)
    updates=$(cat)
    replay | judge "$@" || exit
    if [ -x "$theirs" ]; then
        replay | "$theirs" "$@"
    elif [ "$hook" = pre-push ] && uses_lfs; then
        # Git LFS does not install its hook over ours, and without it a push leaves the large files behind.
        replay | git lfs pre-push "$@"
    fi
    finish
    ;;
esac
[ ! -x "$theirs" ] || exec "$theirs" "$@"
}
