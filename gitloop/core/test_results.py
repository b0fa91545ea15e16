"""What a test runner's report amounts to: how many tests ran, and which of the base's tests no longer run."""

import re
from collections import Counter
from typing import NamedTuple

# "RUNNER:NAME" gives an outcome. "RUNNER:" gives "N ran, M skipped", for tests that were counted but not named.
# The outcome "error" is a failure that was only mentioned, as in a summary: its absence later proves nothing.
Results = dict[str, str]

RAN = ("passed", "failed")
# The outcome of something that is no test: the run stopped early, or missed its coverage.
TROUBLE = "trouble"
SET_ASIDE = ("skipped", "xfailed", "ignored", "todo")

_WITHOUT_TOTALS = ("go", "tap", "node")
_UNLOADED = r"go:|node:|tap:|pytest:(?!.*::)|unittest:.*_FailedTest|jest:Test suite failed to run"
# The part of a name that says only where the test lives.
_PLACE = {
    "pytest": r"^.*?::",
    "unittest": r"^.*\.(?=[^.]+\.[^.]+$)",
    "cargo": r"^\S+ - (?!should panic)|^\S*::",
    "vitest": r"^.*?\.[cm]?[jt]sx? > ",
    "ava": r"^.* \u203a ",
}


def unnamed(runner: str, results: Results) -> tuple[int, int]:
    """How many tests ran, and how many were skipped, without being named."""
    ran, skipped = re.findall(r"\d+", results.get(f"{runner}:", "0 0"))
    return int(ran), int(skipped)


class Counts(NamedTuple):
    ran: int
    skipped: int
    # Among those that ran, the ones that are named as failed.
    failed: int


def count(results: Results) -> Counts:
    """Add up every runner's tests, named or not. An expected failure vouches for nothing, so it is set aside."""
    named = Counter(results.values())
    totals = [unnamed(key.removesuffix(":"), results) for key in results if key.index(":") == len(key) - 1]
    ran = sum(named[outcome] for outcome in RAN) + sum(ran for ran, _ in totals)
    skipped = sum(named[outcome] for outcome in SET_ASIDE) + sum(skipped for _, skipped in totals)
    return Counts(ran, skipped, named["failed"])


def failing(results: Results) -> list[str]:
    return [key.partition(":")[2] for key, outcome in results.items() if outcome in ("failed", "error")]


def unloaded(results: Results) -> set[str]:
    """Return those of the failures that are no test, but a file or a package that could not be loaded or built."""
    return {
        key.partition(":")[2] for key, outcome in results.items() if outcome == "error" and re.match(_UNLOADED, key)
    }


def plainly_failed(results: Results) -> list[str]:
    """Return the tests that failed, if one runner reached its end, and they are all that went wrong."""
    runners = {key.partition(":")[0] for key in results}
    if len(runners) != 1 or not {"error", TROUBLE}.isdisjoint(results.values()):
        return []
    runner = runners.pop()
    has_named_all = results.get(f"{runner}:", "").startswith("0 ran") or runner in _WITHOUT_TOTALS
    return failing(results) if has_named_all else []


def lost(base: Results, new: Results) -> list[str]:
    """A sentence for each test that ran on the base and does not now."""
    runners = dict.fromkeys(key.partition(":")[0] for key in base)
    return [sentence for runner in runners for sentence in _lost(runner, base, new)]


def _named(runner: str, results: Results, outcomes: tuple[str, ...]) -> Counter[str]:
    prefix = f"{runner}:"
    keys = (key for key, outcome in results.items() if outcome in outcomes and key.startswith(prefix))
    return Counter(re.sub(r" \(#\d+\)$", "", key.removeprefix(prefix)) for key in keys)


def _still_unloaded(runner: str, base: Results, new: Results, runs: Counter[str], *, ran_nothing: bool) -> list[str]:
    """Test files that failed to load on the base, and now run no test."""
    files = list(_named(runner, base, ("error",)) - _named(runner, new, ("error",)))
    if not ran_nothing:
        files = [name for name in files if runner == "pytest" and name.endswith(".py") and runs]
        files = [name for name in files if not any(test.startswith(f"{name}::") for test in runs)]
    return [f"{name} failed to load on the base, and now runs no test" for name in files]


def _lost(runner: str, base: Results, new: Results) -> list[str]:
    def placeless(name: str) -> str:
        return re.sub(_PLACE.get(runner, "^"), "", name, count=1)

    ran, runs = _named(runner, base, RAN), _named(runner, new, RAN)
    (ran_unnamed, skipped_unnamed), (runs_unnamed, skips_unnamed) = unnamed(runner, base), unnamed(runner, new)
    before, after = ran.total() + ran_unnamed, runs.total() + runs_unnamed
    if before and not any(key.startswith(f"{runner}:") for key in new):
        return [f"{runner} ran {before} {'test' if before == 1 else 'tests'} on the base, and now reports none"]

    aside = {outcome: _named(runner, new, (outcome,)) - _named(runner, base, (outcome,)) for outcome in SET_ASIDE}
    arrived = Counter(map(placeless, (runs - ran).elements()))
    # ava prints the error's message after a failing test's name, with nothing to tell them apart.
    padded = _named(runner, base, ("failed",)) if runner == "ava" else ()
    sentences, gone = [], []
    for name in (ran - runs).elements():
        same = placeless(name)
        if name in padded:
            same = max((other for other in +arrived if f"{same} ".startswith(f"{other} ")), key=len, default=same)
        if outcome := next((outcome for outcome in SET_ASIDE if aside[outcome][name] > 0), None):
            aside[outcome][name] -= 1
            sentences.append(f"{name} is now {outcome}")
        elif arrived[same] > 0:
            arrived[same] -= 1
        else:
            gone.append(f"{name} is gone")
    # Some runners name only slow or failing tests, so a missing name may be among those that were only counted.
    if len(gone) > runs_unnamed:
        sentences += gone
    if not sentences and after < before:
        sentences.append(f"{runner} ran {before} tests on the base, and now runs {after}")
    if not sentences and (ran_unnamed or runs_unnamed):
        skipped = _named(runner, base, SET_ASIDE).total() + skipped_unnamed
        skips = _named(runner, new, SET_ASIDE).total() + skips_unnamed
        if skips > skipped:
            sentences.append(f"{runner} now skips {skips} of its tests, and skipped {skipped} on the base")
    return sentences + _still_unloaded(runner, base, new, runs, ran_nothing=not before and not after)
