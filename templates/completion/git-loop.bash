__git_loop_offer() {
    local word
    COMPREPLY=()
    while IFS= read -r word; do
        COMPREPLY+=("$word ")
    done < <(git-loop complete -- "$@" 2>/dev/null)
}

# git's own completion calls this for `git loop`, with `words` and `cword` set.
_git_loop() {
    local at=${__git_cmd_idx:-1}
    __git_loop_offer "${words[@]:at+1:cword-at-1}" "$cur"
}

__git_loop_direct() {
    __git_loop_offer "${COMP_WORDS[@]:1:COMP_CWORD}"
}

complete -o default -o nospace -F __git_loop_direct git-loop
