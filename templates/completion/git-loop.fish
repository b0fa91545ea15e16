function __git_loop_offer
    set -l before (commandline -opc)
    set -l typing (commandline -ct)
    set -e before[1]
    set -l found (git-loop complete -- $before "$typing" 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path "$typing"
    end
end

# fish's completion of git hands `git loop` on to this.
complete -c git-loop -f -a '(__git_loop_offer)'
