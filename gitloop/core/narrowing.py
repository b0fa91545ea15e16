"""When a run of a few tests may stand for a run of them all.

With the base's tests put back, only the files that changed can give another result than they did on the checkpoint,
unless those files hid a failure in the others. They cannot have if they ran last, or in processes of their own.
"""

from collections.abc import Iterable, Sequence

from gitloop.core.test_results import TROUBLE, count
from gitloop.core.verdict import Run

# These give each test file, or each package, a process or a realm of its own.
_APART = ("go", "cargo", "jest", "vitest", "ava", "node")


def order_of(last: Sequence[str]) -> str:
    return "\n".join(sorted(last))


def ran_apart(whole: Run) -> bool:
    runners = {key.partition(":")[0] for key in whole.tests}
    # Of the runners that speak TAP, only node's own ends with this total.
    known = (*_APART, "tap") if "\n# duration_ms " in whole.log else _APART
    return bool(runners) and runners.issubset(known)


def ran_last(whole: Run, last: Sequence[str]) -> bool:
    is_pytest_alone = all(key.startswith("pytest:") for key in whole.tests)
    return bool(last) and is_pytest_alone and whole.order == order_of(last)


def cannot_mask(whole: Run, changed: Iterable[str], last: Sequence[str], *, is_apart: bool) -> bool:
    """Return True if the changed test files ran in processes of their own, or are Python's and ran last."""
    return is_apart or (ran_last(whole, last) and all(path.endswith(".py") for path in changed))


def hid_nothing(on_base: Run | None) -> bool:
    """Return True if the base's run names all of its tests. A file that did not load there may hold more."""
    return on_base is not None and on_base.finished and {"error", TROUBLE}.isdisjoint(on_base.tests.values())


def stands_for_whole(narrow: Run, whole: Run, *, borrowed_setup: bool) -> bool:
    """Return True if a narrow run passed in a way that answers for a whole one.

    A borrowed setup may have built the checkpoint's own tests. That it has not shows in there being fewer.
    """
    ran = count(narrow.tests).ran
    return narrow.passed and ran > 0 and (not borrowed_setup or ran < count(whole.tests).ran)


def names_a_failure(narrow: Run) -> bool:
    """Return True if a test failed. That stands for the whole if the checkpoint's own files can pass alone."""
    return narrow.failed and count(narrow.tests).failed > 0
