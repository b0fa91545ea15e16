from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.tasks.preflight import Permission, assess


@define("preflight")
@options.name
@options.allow_external
@options.no_sandbox
def command(name: str, allow_external: bool, no_sandbox: bool) -> Reply:
    """Say whether a task's worker may be called: BLOCKED, NEEDS_USER_APPROVAL or SAFE_TO_INVOKE.

    It calls no agent and changes nothing. Exits 0 only for SAFE_TO_INVOKE.
    """
    found = assess(opened(no_sandbox), name, Permission(allow_external))
    rows = {
        "Decision": found["decision"],
        "Why": found["reason"],
        "Agent": found.get("agent"),
        "Sandbox": found.get("sandbox"),
        "Approved": "\n".join(found.get("approved", ())),
        "Note": "\n".join(found.get("notes", ())),
        "Next": found["next_command"],
    }
    return Reply(found, render.fields(rows), int(found["decision"] != "SAFE_TO_INVOKE"))
