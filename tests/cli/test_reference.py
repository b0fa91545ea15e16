"""The docs say what the program does."""

from typing import get_args

from gitloop.core.policy import Check, Key, Limits, Policy
from gitloop.core.task import State
from tests.support import reference


def test_the_command_reference_and_the_man_page_are_current():
    stale = [path.name for path, text in reference.pages().items() if path.read_text("utf-8") != text]
    assert not stale, "run: make docs"


def test_every_command_and_option_is_explained():
    entries = [entry for _, members in reference.sections() for entry in members]
    assert [entry.name for entry in entries if not entry.paragraphs[0]] == []
    assert [f"{entry.name} {flags}" for entry in entries for flags, meaning in entry.options if not meaning] == []


def test_every_setting_and_state_is_documented():
    settings = [name for model in (Policy, Limits, Check, Key) for name in model.model_fields]
    for page, words in (("policy.md", settings), ("concepts.md", get_args(State))):
        text = (reference.DOCS / page).read_text("utf-8")
        assert [word for word in words if f"`{word}`" not in text] == []
