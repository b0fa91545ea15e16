"""The programs that run another command. Every reader of shell text takes them from here."""

# Each runs the rest of its line: its options that take a value, and the number of operands before the command.
WRAPPERS = {
    **dict.fromkeys(("builtin", "busybox", "command", "coproc", "nohup", "setsid", "unbuffer"), ("", 0)),
    "env": ("-u -C --unset --chdir", 0),
    "exec": ("-a", 0),
    "flock": ("-w -E --timeout", 1),
    "ionice": ("-c -n --class --classdata", 0),
    "nice": ("-n --adjustment", 0),
    "npx": ("-p --package", 0),
    "stdbuf": ("-i -o -e --input --output --error", 0),
    "sudo": ("-u -g --user --group", 0),
    "taskset": ("", 1),
    "time": ("-f -o --format --output", 0),
    "timeout": ("-k -s --kill-after --signal", 1),
    "xargs": ("-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs", 0),
}
# Each runs what follows this subcommand.
RUNNERS = {
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "hatch"), "run"),
    **dict.fromkeys(("bundle", "npm", "pnpm", "yarn"), "exec"),
}
# Words that may be skipped to reach the command. flock and npx are not among them: they write files of their own.
PREFIXES = {
    *("if", "then", "else", "elif", "do", "while", "until", "!", "{", "uv", "uvx", "pipx", "poetry", "run"),
    *(WRAPPERS.keys() - {"flock", "npx"}),
}
# After any of these, a command may begin at some later word.
LAUNCHERS = {
    *PREFIXES,
    *WRAPPERS,
    *RUNNERS,
    *("eval", "find", "xvfb-run", "conda", "bunx", "cross-env", "dotenv", "c8", "nyc", "concurrently"),
}
