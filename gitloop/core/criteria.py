"""When a feature's acceptance criterion is met. No override stands in for this: only a waiver of the criterion does."""

from collections.abc import Sequence
from typing import Literal

# "unproven": its checks pass, but did so before the work began, so the auditor must judge it.
# "excluded": it says what the feature will not do.
Status = Literal["covered", "unproven", "waived", "uncovered", "excluded"]


def status(priority: str, outcomes: Sequence[str | None], *, waived: bool, passed_before: bool = False) -> Status:
    """Return how far a criterion is met.

    `outcomes` are those of its required checks on the feature's head. None: it did not run there. `passed_before` says
    that every one of them passed on the head's base too.
    """
    passed = bool(outcomes) and all(outcome == "passed" for outcome in outcomes)
    if priority == "wont":
        return "excluded"
    if passed and not passed_before:
        return "covered"
    if waived:
        return "waived"
    return "unproven" if passed else "uncovered"


def needs_judgement(priority: str, found: Status) -> bool:
    return priority == "must" and found == "unproven"


def blocks_acceptance(priority: str, found: Status) -> bool:
    return priority == "must" and found == "uncovered"
