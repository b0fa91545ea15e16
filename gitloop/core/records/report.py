"""What a worker says about a round, and what the round cost. Claims, never proof."""

import hashlib
import json
from typing import Any, Literal

from pydantic import model_validator

from gitloop.core.stored import Prose, Stored


class ClaimedChange(Stored):
    path: Prose
    why: Prose = ""


class ClaimedTest(Stored):
    command: Prose
    result: Prose = ""


class Proposal(Stored):
    """Something for later workers to be told, once an owner approves it."""

    kind: Literal["lesson", "rule"] = "lesson"
    text: Prose
    # The paths that it is about, as in .gitignore; none means all.
    scope: tuple[Prose, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _as_agents_write_it(cls, value: Any) -> Any:
        fields = {"text": value} if isinstance(value, str) else value
        if isinstance(fields, dict) and isinstance(fields.get("scope"), str):
            return fields | {"scope": fields["scope"].split()}
        return fields

    @property
    def id(self) -> str:
        """Of its content, so that an approval covers exactly the words that the owner read."""
        return hashlib.sha256(json.dumps([self.kind, self.text, self.scope]).encode()).hexdigest()[:12]


class Report(Stored):
    status: Literal["done", "in_progress", "blocked"]
    summary: Prose = ""
    # The commit message that it proposes.
    message: Prose = ""
    changes: tuple[ClaimedChange, ...] = ()
    tests: tuple[ClaimedTest, ...] = ()
    unfinished: tuple[Prose, ...] = ()
    risks: tuple[Prose, ...] = ()
    manual_checks: tuple[Prose, ...] = ()
    proposals: tuple[Proposal, ...] = ()


class Usage(Stored):
    """`input` counts every token read, cached or not. `cost` is in US dollars, and 0 when the client gives none."""

    input: int = 0
    output: int = 0
    cost: float = 0.0

    @property
    def tokens(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(input=self.input + other.input, output=self.output + other.output, cost=self.cost + other.cost)
