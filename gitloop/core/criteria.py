"""When a feature's acceptance criterion is met. No override stands in for this: only a waiver of the criterion does."""

from collections.abc import Sequence
from typing import Literal

Status = Literal["covered", "waived", "uncovered"]


def status(outcomes: Sequence[str | None], *, waived: bool) -> Status:
    """`outcomes` are those of the criterion's required checks on the feature's head. None: it did not run there."""
    if outcomes and all(outcome == "passed" for outcome in outcomes):
        return "covered"
    return "waived" if waived else "uncovered"


def blocks_acceptance(priority: str, found: Status) -> bool:
    return priority == "must" and found == "uncovered"
