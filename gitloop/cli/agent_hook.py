"""What Claude Code and Codex call on each prompt and tool call: one event on stdin, at most one answer on stdout."""

import os
import sys


def respond(args: list[str]) -> int:
    data = sys.stdin.buffer.read() if args in (["claude"], ["codex"]) else b""
    if os.environ.get("GIT_LOOP_TASK"):
        return 0
    import json

    from gitloop.plugin.hooks import answer

    try:
        event = json.loads(data)
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        # Not 2, which would have the client refuse every prompt and tool call.
        sys.stderr.write("error: only an agent's hook runs this, with an event\nhint: git loop plugin status\n")
        return 1
    if reply := answer(args[0], event):
        print(json.dumps(reply))
    return 0
