"""When a feature's acceptance criterion is met. No override stands in for this: only a waiver of the criterion does."""

from collections.abc import Sequence
from typing import Literal

# "unproven": its checks pass, but did so before the work began, so the auditor must judge it.
Status = Literal["covered", "unproven", "waived", "uncovered"]


def status(outcomes: Sequence[str | None], *, waived: bool, passed_before: bool = False) -> Status:
    """`outcomes` are those of the criterion's required checks on the feature's head. None: it did not run there."""
    if outcomes and all(outcome == "passed" for outcome in outcomes):
        return "unproven" if passed_before else "covered"
    return "waived" if waived else "uncovered"


def blocks_acceptance(priority: str, found: Status) -> bool:
    return priority == "must" and found == "uncovered"
