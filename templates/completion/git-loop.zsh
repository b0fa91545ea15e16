# zsh's completion of git calls this for `git loop`.
_git-loop() {
    local -a found
    found=(${(f)"$(git-loop complete -- "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}

# The completion that comes with git calls this instead, in ksh's manner.
_git_loop() {
    local at=${__git_cmd_idx:-1}
    __gitcomp_nl "$(git-loop complete -- "${words[@]:$((at+1)):$((cword-at-1))}" "$cur" 2>/dev/null)"
}

compdef _git-loop git-loop
