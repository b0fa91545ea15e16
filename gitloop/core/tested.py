"""Which changed pieces of source a test holds.

A piece is held if a new, changed or mended test fails once that piece alone is undone. This is evidence for the
auditor and no verdict, since a refactor is rightly unnoticed. It bears on the verdict only in the paths for which
policy requires tests.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from gitloop.base.text import counted, listing
from gitloop.core import test_results
from gitloop.core.paths import matcher
from gitloop.core.policy import Policy
from gitloop.core.records.task import Piece
from gitloop.core.task import Task
from gitloop.core.verdict import Run

Tested = Literal["yes", "partly", "no"]
Outcome = Literal["held", "unnoticed", "needed", "untried"]

_LEAST_SECONDS = 20


def budget(policy: Policy, suite_seconds: float) -> float:
    """Return the seconds that trying the pieces may take."""
    return max(_LEAST_SECONDS, suite_seconds) if policy.tested_seconds is None else policy.tested_seconds


def outcome(undone: Run, whole: Run) -> tuple[Outcome, list[str]]:
    """Return what a run without a piece says of it, and the tests that failed. `whole` passed with the piece."""
    if not undone.finished:
        return "untried", []
    usual = set(test_results.failing(whole.tests))
    failed = [name for name in test_results.failing(undone.tests) if name not in usual]
    unloaded = test_results.unloaded(undone.tests)
    if tests := [name for name in failed if name not in unloaded]:
        return "held", tests
    if not test_results.count(whole.tests).ran:
        return "unnoticed" if undone.passed else "held", []
    # With no failing test, its exit status may be no more than the coverage that a few tests cannot reach.
    if failed or not test_results.count(undone.tests).ran:
        return "untried" if undone.passed else "needed", []
    is_explained = undone.passed or usual or test_results.TROUBLE in undone.tests.values()
    return "unnoticed" if is_explained else "needed", []


def strongest(outcomes: Iterable[tuple[Outcome, list[str]]]) -> tuple[Outcome, list[str]]:
    """Return what several checks say of a piece. Once one holds it, the rest are not asked."""
    seen = set()
    for found, tests in outcomes:
        if found == "held":
            return found, tests
        seen.add(found)
    return "untried" if "untried" in seen else "needed" if "needed" in seen else "unnoticed", []


def summary(pieces: Sequence[Piece]) -> Tested | None:
    """Return None if no code changed, or nothing could be told."""
    outcomes = {piece.outcome for piece in pieces}
    if "held" in outcomes:
        return "yes" if outcomes == {"held"} else "partly"
    return "no" if "unnoticed" in outcomes else None


def describe(pieces: Sequence[Piece], most: int = 3) -> str:
    """Return the pieces' outcomes in a line, or "" if there are no pieces."""
    counts = Counter(piece.outcome for piece in pieces)
    parts = [f"new tests hold {counts['held']} of {counted(len(pieces), 'changed piece')}"]
    if unnoticed := [f"{piece.path}:{piece.line}" for piece in pieces if piece.outcome == "unnoticed"]:
        parts.append(f"no new test notices {listing(unnoticed, most)}")
    if counts["needed"]:
        parts.append(f"{counts['needed']} only needed to build or load")
    if counts["untried"]:
        parts.append(f"{counts['untried']} not tried")
    return "; ".join(parts) if pieces else ""


def shortfall(policy: Policy, pieces: Sequence[Piece]) -> str | None:
    """Return a sentence on the pieces that policy wants a test for, and that none was seen to hold."""
    is_required = matcher(policy.require_tests)
    lacking = [piece for piece in pieces if is_required(piece.path) and piece.outcome != "held"]
    places = listing((f"{piece.path}:{piece.line}" for piece in lacking), 20)
    return f"policy wants a test that loads, runs and fails without each of these: {places}" if lacking else None


def sends_back(task: Task, pieces: Sequence[Piece]) -> bool:
    """Return True if a shortfall is the worker's to mend. Otherwise it is a doubt, for a person to judge."""
    can_mend = task.staffed and task.spent < task.limits.rounds
    was_asked = any(checked.wants_tests for checked in task.verdicts)
    return can_mend and not was_asked and any(piece.outcome == "unnoticed" for piece in pieces)
