import json
import sys

from tests.bench.history import grow
from tests.bench.timing import Row, medians
from tests.support.mcp_client import Client
from tests.support.repo import BIN, CHECK

IDLE = {
    "a prompt": {"hook_event_name": "UserPromptSubmit", "prompt": "Fix this for loop"},
    "a git command": {
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": 'git add -A && git commit -m "Mend it" 2>&1 | tail -3'},
    },
}


def rows(home):
    repo = home.project()
    repo.loop("init", "--check", CHECK)
    for what, event in IDLE.items():
        ours, unit = medians(
            lambda event=event: repo.run(BIN / "git-loop", "agent-hook", "claude", stdin=json.dumps(event)),
            lambda: repo.run(sys.executable, "-c", "pass"),
            runs=41,
        )
        yield Row(f"An agent hook with nothing to do: {what}", ours, "`python -c pass`", unit, 3)
    grow(repo, 199)
    with Client(repo) as client:
        assert len(client.call("status", finished=True)["tasks"]) == 200
        ours, unit = medians(lambda: client.call("status", finished=True), lambda: repo.loop("status", "--json"))
    yield Row("MCP `status`, 200 tasks, warm server", ours, "`status --json`", unit, 0.25)
