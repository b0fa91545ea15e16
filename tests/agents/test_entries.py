"""What `logs` makes of a transcript. tests/tasks/test_real_agents.py has each real client's."""

import json

from gitloop.agents import catalog
from gitloop.agents.entries import Entry


def as_log(*events):
    return "".join(f"{json.dumps(event)}\n" for event in events).encode()


def test_message_that_comes_in_pieces_is_one_entry_however_the_log_is_cut():
    reader = catalog.reader("mine", {"loop.agent.mine.like": ["gemini"]})
    first, second = ({"type": "message", "role": "assistant", "content": text} for text in ("Look", "ing."))
    search = {"type": "tool_use", "tool_name": "grep", "parameters": {"pattern": "def main"}}
    read = [*reader.feed(b"a warning\n" + as_log(first)), *reader.feed(as_log(second, search, first)), *reader.close()]
    said = [Entry("said", "Looking."), Entry("tool", "def main", label="grep"), Entry("said", "Look")]
    assert read == [Entry("printed", "a warning"), *said]


def test_json_that_a_shell_line_prints_is_no_event():
    log = as_log({"type": "assistant"})
    assert list(catalog.reader("command", {}).feed(log)) == [Entry("printed", '{"type": "assistant"}')]


def test_secret_that_json_escaped_is_taken_out_and_long_output_is_cut(repo):
    secret = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    output = {"type": "tool_result", "content": "\n".join([secret, *map(str, range(50))]), "is_error": True}
    log = as_log({"type": "user", "message": {"content": [output]}}).replace(b"ghp_", b"\\u0067hp_")
    repo.write({"../log": log, "../client": f"#!/bin/sh\ncat {repo.home.path}/log\n"})
    (repo.home.path / "client").chmod(0o755)
    repo.git("config", "loop.agent.claude.command", repo.home.path / "client")
    repo.loop("start", "t", "Go", "--agent", "claude", "--max-rounds", 1, "--no-sandbox")
    repo.loop("run", "t", "--allow-external", "--no-sandbox", status=1)
    for options in ((), ("--follow",)):
        shown = repo.loop("logs", "t", *options).stdout
        assert secret[4:] not in shown
        assert shown.endswith("  1\n  [45 more lines]\n  47\n  48\n  49\n  [failed]\n")
