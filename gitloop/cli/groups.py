"""The commands that the help lists, by what a user is doing, from first to last. Any other command is hidden."""

GROUPS = {
    "Set up": ("completion", "demo", "examples", "init", "mcp", "plugin", "policy", "schema", "setup", "uninstall"),
    "Work": (
        "adopt",
        "ask",
        "brief",
        "check",
        "commit",
        "feature",
        "nightly",
        "open",
        "plan",
        "preflight",
        "run",
        "skills",
        "stages",
        "start",
        "verify",
    ),
    "Watch": (
        "alert",
        "diff",
        "handoff",
        "log",
        "logs",
        "metrics",
        "overlaps",
        "report",
        "resume",
        "show",
        "status",
        "ui",
        "wait",
    ),
    "Steer": ("cancel", "extend", "feedback", "memory", "restart", "stop"),
    "Decide": ("accept", "approve", "audit", "block", "compare", "decide", "review", "rework"),
    "Land": ("land", "promote", "ship", "undo"),
    "Share": ("claim", "export", "key", "pr", "sync", "template"),
    "Prove": ("acknowledge", "attest", "fsck", "gate", "readiness", "release-check", "why"),
    "Keep up": ("doctor", "migrate", "prune", "purge"),
}


def listed() -> dict[str, str]:
    """Return each listed command's group, in the order of the commands' names."""
    return dict(sorted((name, group) for group, names in GROUPS.items() for name in names))
