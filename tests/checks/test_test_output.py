"""Each file in runner_output is a real run, less stack traces: `adds` passes, `breaks` fails, `later` is skipped."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from gitloop.checks import test_output
from gitloop.checks.test_output import OutputReader, Results, reporting_environment
from gitloop.core.test_results import failing, lost

OUTPUT = {path.stem: path.read_text() for path in (Path(__file__).parent / "runner_output").glob("*.txt")}
COUNTING = {"cargo-quiet": 3, "jest-quiet": 2, "mocha-dots": 2, "unittest-dots": 2}
NAMING = sorted(OUTPUT.keys() - COUNTING.keys())


def read(output: str) -> Results:
    counter = OutputReader()
    for line in output.encode().splitlines(keepends=True):
        counter.feed(line)
    return json.loads(json.dumps(counter.result()))


@pytest.mark.parametrize("runner", NAMING)
def test_each_runners_names_are_read(runner):
    results = read(OUTPUT[runner])
    outcomes = {word: {results[key] for key in results if word in key.lower()} for word in ("adds", "breaks", "later")}
    assert outcomes == {
        "adds": {"passed"},
        "breaks": {"failed"},
        "later": {"ignored" if runner == "cargo" else "skipped"},
    }
    assert len(failing(results)) == 1
    assert lost(results, results) == []


@pytest.mark.parametrize("runner", NAMING)
def test_swapping_one_test_for_another_is_seen(runner):
    swapped = OUTPUT[runner].replace("breaks", "other").replace("Breaks", "Other")
    [sentence] = lost(read(OUTPUT[runner]), read(swapped))
    assert "breaks" in sentence.lower()
    assert sentence.endswith(" is gone")


@pytest.mark.parametrize("runner", OUTPUT)
def test_silence_is_a_loss(runner):
    [sentence] = lost(read(OUTPUT[runner]), read("all good\n"))
    assert sentence.endswith("now reports none")


@pytest.mark.parametrize(("runner", "ran"), COUNTING.items())
def test_runners_that_name_nothing_are_counted(runner, ran):
    assert f"{ran} ran, 1 skipped" in read(OUTPUT[runner]).values()


@pytest.mark.parametrize(
    ("base", "new"),
    [
        ("a.py::T::test_x FAILED", "\x1b[1mb/c.py::T::test_x \x1b[32mPASSED\x1b[0m [100%]\r\n"),
        ("ERROR a.py - ImportError\n1 error in 0.1s", "a.py::test_x PASSED"),
        ("FAILED a.py::test_x - no\n1 failed in 0.1s", "1 passed in 0.1s"),
        ("test_x (a.T) ... FAIL", "test_x (b.c.T.test_x) ... ok"),
        ("test a.rs - one (line 1) ... ok", "test b.rs - one (line 9) ... ok"),
        ("test tests::x ... ok", "test sum::tests::x ... ok"),
        ("  ✔ x (91ms)\n  1 passing (1s)", "✓ built in 2s\n  ✔ x\n  1 passing (2s)"),
        ("  ✘ [fail]: x Error thrown\n  1 test failed", "  ✔ a \u203a x (1.2s)\n  1 test passed"),
        ("  ✕ x (1 ms)\nTests: 1 failed, 1 total", "Tests: 2 passed, 2 total"),
        (OUTPUT["vitest-default"], " ✓ v.js (3 tests | 1 skipped) 9ms\n  Tests  2 passed | 1 skipped (3)"),
        ("not ok 1 - /one/a.test.js\nok 2 - /one/b.js", "ok 1 - x\nok 2 - /two/b.js"),
        (OUTPUT["node-tap"], OUTPUT["node-tap"].replace("calc", "sums")),
        (OUTPUT["node-spec"], OUTPUT["node-spec"].replace("calc", "sums")),
    ],
)
def test_fixing_or_moving_a_test_loses_nothing(base, new):
    assert read(base)
    assert lost(read(base), read(new)) == []


MAVEN = "[INFO] Tests run: {}, Failures: 0, Errors: 0, Skipped: 0"


@pytest.mark.parametrize(
    ("base", "new", "sentence"),
    [
        ("a.py::test_x FAILED", "a.py::test_x XFAIL\nb.py::test_x PASSED", "a.py::test_x is now xfailed"),
        ("test x ... ok\ntest x ... ok", "test x ... ok\ntest y ... ok", "x is gone"),
        ("test x ... FAILED", "test x ... ignored", "x is now ignored"),
        ("test x ... FAILED", "test x - should panic ... ok", "x is gone"),
        ("not ok 1 - x", "not ok 1 - x # TODO soon", "x is now todo"),
        ("Ran 3 tests in 1s\nOK", "Ran 3 tests in 1s\nOK (expected failures=1)", "now runs 2"),
        ("Tests: 2 passed, 2 total", "Tests: 1 skipped, 2 passed, 3 total", "now skips 1"),
        (MAVEN.format(9), MAVEN.format(8), "now runs 8"),
    ],
)
def test_a_test_that_no_longer_runs_is_named(base, new, sentence):
    [found] = lost(read(base), read(new))
    assert sentence in found


def test_past_the_limit_tests_are_only_counted(monkeypatch):
    monkeypatch.setattr(test_output, "MOST_NAMES", 2)
    base, new = (read("".join(f"ok {n} - t{n}\n" for n in range(count))) for count in (50, 49))
    assert len(base) == 3
    assert lost(base, new) == ["tap ran 50 tests on the base, and now runs 49"]


def test_a_quiet_pytest_names_its_tests_and_still_ends_with_the_failure(tmp_path):
    (tmp_path / "test_a.py").write_text("def test_bad(): assert 0\ndef test_good(): pass\ndef test_off(): pass\n")
    (tmp_path / "test_b.py").write_text("import not_written_yet\n")
    env = reporting_environment({"PYTEST_ADDOPTS": "-k 'not off'"})
    run = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert read(run.stdout).items() >= {("pytest:test_a.py::test_good", "passed")}
    assert "test_off" not in run.stdout
    assert run.stdout.splitlines()[-3].startswith("FAILED test_a.py::test_bad")
    assert set(failing(read(run.stdout))) == {"test_a.py::test_bad", "test_b.py"}


def test_a_file_that_failed_to_load_on_the_base_must_now_run_tests():
    base = {"pytest:test_a.py": "error", "pytest:test_b.py::test_b": "passed"}
    rest = {"pytest:test_b.py::test_b": "passed"}
    assert lost(base, rest) == ["test_a.py failed to load on the base, and now runs no test"]
    assert lost(base, rest | {"pytest:test_a.py::test_a": "passed"}) == []
    assert lost({"go:calc": "error"}, {}) == ["calc failed to load on the base, and now runs no test"]


def results(runner="pytest", **outcomes):
    return {f"{runner}:{name}": outcome for outcome, names in outcomes.items() for name in names}


@pytest.mark.parametrize(
    ("base", "new", "sentences"),
    [
        (results(passed=["a"]), {}, ["pytest ran 1 test on the base, and now reports none"]),
        (results(passed=["a", "b"]), {}, ["pytest ran 2 tests on the base, and now reports none"]),
        (results(passed=["a", "b"]), results(skipped=["a"]), ["a is now skipped", "b is gone"]),
        (results(passed=["a", "a (#2)"]), results(skipped=["a"]), ["a is now skipped", "a is gone"]),
        (results(passed=["a", "a (#2)"]), results(skipped=["a", "a (#2)"]), ["a is now skipped"] * 2),
        (results(passed=["a"], skipped=["a (#2)"]), results(skipped=["a"]), ["a is gone"]),
        (results(passed=["x::a", "y::a"]), results(passed=["z::a", "b"]), ["y::a is gone"]),
        (results(passed=["x::a", "y::a"]), results(passed=["v::a", "w::a"]), []),
        (results(passed=["x::One::a"]), results(passed=["x::Two::a"]), ["x::One::a is gone"]),
        (results(failed=["a b"]), results(passed=["a"]), ["a b is gone"]),
        (results(error=["a.py"]), results(error=["a.py"]), []),
        (results(skipped=["a"]) | {"pytest:": "2 ran, 1 skipped"}, {"pytest:": "2 ran, 2 skipped"}, []),
        (
            {"pytest:": "1 ran, 0 skipped"},
            results(passed=["a"], skipped=["b"]),
            ["pytest now skips 1 of its tests, and skipped 0 on the base"],
        ),
    ],
)
def test_each_test_of_the_base_is_matched_once(base, new, sentences):
    assert lost(base, new) == sentences


@pytest.mark.parametrize(
    ("output", "results"),
    [
        (
            "1/3 Test #1: parse ......   Passed    0.00 sec\n2/3 Test #2: print ...***Failed    0.01 sec\n"
            "3/3 Test #3: slow .......***Not Run (Disabled)   0.00 sec",
            {"ctest:parse": "passed", "ctest:print": "failed", "ctest:slow": "skipped"},
        ),
        (
            "(pass) math > adds [0.05ms]\n(fail) divides [1.20ms]\n(skip) later\n(fail) divides [1.20ms]\n"
            " 1 pass\n 1 skip\n 1 fail",
            {"bun:math > adds": "passed", "bun:divides": "failed", "bun:later": "skipped", "bun:": "0 ran, 0 skipped"},
        ),
    ],
)
def test_ctest_and_bun_are_read(output, results):
    reader = OutputReader()
    for line in output.splitlines():
        reader.feed(line.encode())
    assert reader.result() == results
