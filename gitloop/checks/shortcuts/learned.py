"""What this clone has learned of a shell line by running it. It chooses short cuts, and decides no verdict."""

import json
from contextlib import suppress
from typing import NamedTuple

from gitloop.checks.job_settings import digest
from gitloop.ledger.project import Project


class Learned(NamedTuple):
    # How long its last whole run took.
    seconds: float = 0
    # It runs a pytest that loads our plugin.
    obeys: bool = False
    # It has failed with some tests moved to the end, and passed without.
    needs_its_order: bool = False


def of(project: Project, command: str) -> Learned:
    with suppress(ValueError, TypeError):
        return Learned(**json.loads(project.recall(_name(command)) or "{}"))
    return Learned()


def note(project: Project, command: str, **facts: object) -> None:
    project.remember(_name(command), json.dumps(of(project, command)._asdict() | facts))


def _name(command: str) -> str:
    return f"learned/{digest(command)[:16]}"
