import time
from types import SimpleNamespace

import pytest

from gitloop.agents.turn import Failure
from gitloop.base.errors import Refused
from gitloop.tasks import ask


def test_a_reader_waits_out_an_hours_limit_but_not_a_weeks(monkeypatch):
    hour, week = (Failure("limit", f"{hours} h to go", time.time() + hours * 3600) for hours in (1, 168))
    failures, waits = iter([hour, week]), []
    monkeypatch.setattr(ask, "_turn", lambda *_: SimpleNamespace(failure=next(failures)))
    monkeypatch.setattr(ask, "wait_for_limit", lambda settings, until, waited: waits.append(until) or 1)
    settings = SimpleNamespace(project=SimpleNamespace(redactor=SimpleNamespace(text=str)))
    with pytest.raises(Refused, match="critic gave no answer: 168 h to go"):
        ask.consult(settings, SimpleNamespace(name="critic"), "HEAD", "Why?")
    assert waits == [hour.until]
