"""Which of our commands an agent may run alone. One that is listed nowhere is put to the user."""

ALONE = frozenset(
    (
        *("adopt", "ask", "audit", "brief", "cancel", "claim", "demo", "diff", "doctor", "extend", "feedback", "fsck"),
        *("gate", "handoff", "key list", "key show", "land", "log", "logs", "overlaps", "plugin status"),
        *("policy show", "pr close", "pr merge", "pr triage", "preflight", "promote", "prune", "restart", "resume"),
        *("run", "setup", "ship", "show", "start", "status", "stop", "sync", "template", "verify", "wait", "why"),
        *("alert", "complete", "completion", "export", "metrics", "nightly", "report", "schema"),
        *("pr check", "pr draft"),
        *("check", "compare", "migrate", "readiness", "release-check", "attest"),
        *("memory show", "memory set", "memory propose", "memory proposals"),
        *("skills list", "skills show", "skills usage", "skills scaffold", "skills example"),
        *("plan", "examples list", "examples show", "examples copy"),
        *("stages generate", "stages validate", "stages run", "stages show"),
        *("feature new", "feature validate", "feature list", "feature review", "feature run", "feature retry"),
        *("feature verify", "feature deliver", "feature stop"),
    )
)
_SIGNS = "signs with your personal key"
FOR_THE_USER = {
    **dict.fromkeys(("accept", "rework", "block", "decide", "commit", "undo", "approve"), _SIGNS),
    **dict.fromkeys(("init", "policy set", "policy edit", "policy tolerate", "acknowledge", "purge"), _SIGNS),
    **dict.fromkeys(("key add", "key revoke", "key rotate", "key backup"), _SIGNS),
    **dict.fromkeys(("review", "memory add", "memory approve", "memory drop", "skills link"), _SIGNS),
    **dict.fromkeys(("feature approve", "feature waive", "feature close"), _SIGNS),
    "ui": "prints a link that signs with your personal key",
    **dict.fromkeys(("plugin install", "plugin uninstall"), "changes your agent's settings"),
    "open": "starts a shell, or an agent that talks to you",
    "uninstall": "removes the gates",
    "mcp": "can decide in the name of any agent",
    **dict.fromkeys(("keep", "feature keep"), "is a part of a detached run"),
}
# Options that make a command the user's.
_OPTIONS = {
    "adopt": {"--land": _SIGNS},
    "verify": {"--drop-feedback": "sets a person's feedback aside"},
    "sync": {"--replace": "overwrites the team's policy"},
    "fsck": {"--repair": "sets records aside"},
    "doctor": {"--fix": "changes hooks and settings"},
}
# What policy can leave to an agent, and the options that it may give.
_DECISIONS = ("accept", "rework", "block", "decide")
_PLAIN_OPTIONS = ("--commit", "--land", "--json")


def name(args: list[str]) -> str:
    two_words = " ".join(args[:2])
    return two_words if two_words in ALONE or two_words in FOR_THE_USER else "".join(args[:1])


def needs_user(args: list[str]) -> str | None:
    """Return what `git loop ARGS` does that only the user may allow, if anything."""
    command = name(args)
    options = [arg for arg in args if arg.startswith("-")]
    if not args or args[0].startswith("-") or options in (["-h"], ["--help"]):
        return None
    if command in ALONE:
        return next((why for option, why in _OPTIONS.get(command, {}).items() if option in args), None)
    return FOR_THE_USER.get(command, "may sign with your personal key")


def task_decided(args: list[str]) -> str | None:
    """Return the task's name, if this is a decision that policy could leave to an agent."""
    plain = all(arg.partition("=")[0] in _PLAIN_OPTIONS for arg in args if arg.startswith("-"))
    # The shell has yet to expand these, perhaps into other options.
    literal = not any("$" in arg or "`" in arg for arg in args)
    return args[1] if plain and literal and args[1:] and args[0] in _DECISIONS else None
