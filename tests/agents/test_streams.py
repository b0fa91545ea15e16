"""Stand-ins that print what a test gives them: odd lines for every adapter, documented ones for the profiles."""

import json
import os
import re
from pathlib import Path

import pytest

from gitloop.agents import catalog
from gitloop.agents.turn import Request

ODD = [None, -1, 1e999, 10**400, "\ud800", [], [None], {}]
DONE = '{"status": "done"}'


@pytest.fixture
def replay(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in list(os.environ):
        if variable.endswith(("_HOME", "_DIR")):
            monkeypatch.delenv(variable)

    def turn(name, *lines, then="true"):
        printed = (line if isinstance(line, bytes) else json.dumps(line).encode() for line in lines)
        (tmp_path / "lines").write_bytes(b"\n".join(printed))
        agent = catalog.find(name, {f"loop.agent.{name}.command": [f"sh -c 'cat lines; {then}'"]})
        request = Request("prompt", tmp_path, tmp_path / "log", tmp_path / "state", 120, None)
        return agent.take_turn(request, should_stop=lambda usage: False)

    return turn


@pytest.mark.parametrize("name", catalog.KNOWN)
def test_odd_lines_crash_no_adapter(replay, name):
    # Every word that the adapter knows, as an event's type and as a field with a value of the wrong kind.
    words = set(re.findall(r'"([\w.]+)"', Path(catalog.__file__).with_name(f"{name}.py").read_text()))
    lines = [b"", b"\xff\xfe", b"{", b"[" * 100_000, b"9" * 5000, *ODD]
    for odd in ODD:
        for kind in words:
            lines.append({**dict.fromkeys(words, odd), "type": kind, "role": "assistant"})
            lines.append({"type": kind, **{key: dict.fromkeys(words, odd) for key in ("message", "part", "usage")}})
    turn = replay(name, *lines)
    assert turn.report is None
    assert turn.usage.tokens == 0


@pytest.mark.parametrize("name", catalog.KNOWN)
def test_client_that_exits_0_without_finishing_has_failed(replay, name):
    turn = replay(name, b"Unknown option.", DONE.encode())
    assert (turn.failure.kind, turn.report) == ("error", None)
    assert "Unknown option." in turn.failure.message


def test_report_of_a_turn_that_was_cut_short_does_not_count(replay):
    message = {"type": "item.completed", "item": {"type": "agent_message", "text": DONE}}
    turn = replay("codex", {"type": "thread.started", "thread_id": "t"}, message)
    assert (turn.failure.kind, turn.report, turn.conversation) == ("error", None, "t")


def test_cursor_profile(replay):
    turn = replay("cursor", {"type": "result", "is_error": False, "result": DONE, "session_id": "s"})
    assert (turn.failure, turn.report.status, turn.conversation) == (None, "done", "s")


def test_kimi_profile(replay):
    hint = {"role": "meta", "type": "session.resume_hint", "session_id": "s"}
    turn = replay("kimi", {"role": "assistant", "content": DONE}, {"role": "tool", "content": "429"}, hint)
    assert (turn.failure, turn.report.status, turn.conversation) == (None, "done", "s")
    retry = {"role": "meta", "type": "turn.step.retrying", "status_code": 429, "error_message": "slow down"}
    assert replay("kimi", retry, then="exit 1").failure.kind == "limit"


def test_aider_profile(replay, tmp_path):
    turn = replay("aider", DONE.encode(), b"Tokens: 2k sent, 9 received.", then="mkdir .aider.tags.cache.v4")
    assert (turn.failure, turn.report.status) == (None, "done")
    assert not list(tmp_path.glob(".aider*"))
    assert replay("aider", b"litellm.AuthenticationError: bad key").failure.kind == "login"
