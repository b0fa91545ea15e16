import pytest

from gitloop.core import narrowing, tested
from gitloop.core.records.task import Piece
from gitloop.core.verdict import Run


def run(outcome="passed", order="", log="", **tests):
    named = {f"pytest:a.py::{name}" if name != "file" else "pytest:a.py": each for name, each in tests.items()}
    return Run("", outcome, 1, log, named, "", order=order)


WHOLE = run(a="passed", b="passed")


@pytest.mark.parametrize(
    ("undone", "whole", "expected"),
    [
        (run("exit 1", a="failed"), WHOLE, ("held", ["a.py::a"])),
        (run(a="passed"), WHOLE, ("unnoticed", [])),
        (run("exit 2", file="error"), WHOLE, ("needed", [])),
        (run("timed out"), WHOLE, ("untried", [])),
        (run(), WHOLE, ("untried", [])),
        (run("exit 1", a="failed", b="passed"), run(a="failed", b="passed"), ("unnoticed", [])),
        (run("exit 1"), run(), ("held", [])),
    ],
)
def test_what_a_run_without_a_piece_shows(undone, whole, expected):
    assert tested.outcome(undone, whole) == expected


@pytest.mark.parametrize(
    ("outcomes", "word"),
    [
        ("", None),
        ("needed untried", None),
        ("held", "yes"),
        ("held needed", "partly"),
        ("held untried", "partly"),
        ("unnoticed", "no"),
    ],
)
def test_the_summary(outcomes, word):
    assert tested.summary([Piece(path="a", line=1, last_line=1, outcome=each) for each in outcomes.split()]) == word


def test_a_narrow_run_stands_for_the_whole_only_if_it_passed_tests_of_its_own():
    assert narrowing.stands_for_whole(run(a="passed"), WHOLE, borrowed_setup=True)
    assert narrowing.stands_for_whole(WHOLE, WHOLE, borrowed_setup=False)
    assert not narrowing.stands_for_whole(WHOLE, WHOLE, borrowed_setup=True)
    assert not narrowing.stands_for_whole(run(), WHOLE, borrowed_setup=False)
    assert not narrowing.stands_for_whole(run("exit 1", a="failed"), WHOLE, borrowed_setup=False)


def test_changed_tests_cannot_mask_others_if_they_ran_last_or_apart():
    assert narrowing.ran_last(run(order="a.py", a="passed"), ["a.py"])
    assert not narrowing.ran_last(run(order="b.py", a="passed"), ["a.py"]) and not narrowing.ran_last(WHOLE, [])
    tap = run()._replace(tests={"tap:a": "passed"})
    assert narrowing.ran_apart(tap._replace(log="ok\n# duration_ms 1"))
    assert not any(map(narrowing.ran_apart, (tap, WHOLE, run())))
    assert narrowing.hid_nothing(WHOLE) and not narrowing.hid_nothing(run("exit 2", file="error"))
