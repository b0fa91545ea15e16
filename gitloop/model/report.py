"""What a worker says about a round, and what the round cost. Claims, never proof."""

from typing import Literal

from gitloop.model.stored import Stored


class ClaimedChange(Stored):
    path: str
    why: str = ""


class ClaimedTest(Stored):
    command: str
    result: str = ""


class Report(Stored):
    status: Literal["done", "in_progress", "blocked"]
    summary: str = ""
    changes: tuple[ClaimedChange, ...] = ()
    tests: tuple[ClaimedTest, ...] = ()
    unfinished: tuple[str, ...] = ()
    risks: tuple[str, ...] = ()
    manual_checks: tuple[str, ...] = ()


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
