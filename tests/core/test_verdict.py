import pytest

from gitloop.core import checks, scope, verdict
from gitloop.core.records import task as r
from gitloop.core.records.steps import StagesSet, Step
from gitloop.core.test_results import TROUBLE, count, plainly_failed
from gitloop.core.verdict import NO_SETUP, NO_TEST_RAN, Run
from tests.support.records import Ledger, checked, decided, policy, red, result, trial

POLICY = policy(checks={"all": "run all", "src": {"run": "run src", "when": ["src/"]}})
PASSES, FAILS, SKIPS = ({"pytest:a": outcome} for outcome in ("passed", "failed", "skipped"))


def run(outcome="passed", tests=None, **fields):
    return Run(**{"key": "", "seconds": 0, "log": "", "enforced": ""} | fields, outcome=outcome, tests=tests or {})


@pytest.mark.parametrize(
    ("own", "changed", "commands"),
    [
        ([], ["README"], {"all": "run all"}),
        ([], [], {"all": "run all"}),
        ([], ["README", "src/a"], {"all": "run all", "src": "run src"}),
        ([], None, {"all": "run all", "src": "run src"}),
        ([["x", "run all"], ["x", "run src"]], [], {"all": "run all", "task:1": "x", "task:2": "run src"}),
    ],
)
def test_which_checks_apply(own, changed, commands):
    tasks = [Ledger(checks=lines).task() for lines in own]
    assert {name: check.command for name, check in checks.applicable(POLICY, tasks, changed).items()} == commands


def test_a_check_with_no_when_bears_on_any_path():
    assert checks.bears_on(POLICY.checks["all"], ["a"]) and not checks.bears_on(POLICY.checks["all"], [])


def staged(**start):
    stages = [
        Step(id="w", mode="writes", allowed=[["src/"]]),
        Step(id="c", needs=["w"], mode="checks", commands=["c"]),
    ]
    return Ledger(StagesSet(stages=stages, context={}, needs_approval=False), **start).task()


def test_a_stages_closing_check_is_one_of_the_tasks_own():
    assert checks.applicable(policy(), [staged()], []) == {"task:1": checks.Check("c")}


def test_what_was_waived_and_what_ran_tests():
    results = result(outcome="exit 1"), result("lint", tests_passed=0), result("unit", tests_passed=2)
    task = Ledger(red(trial=trial(*results)), decided(waives=("test", "lint"))).task()
    assert (checks.waived(task), checks.known_to_run_tests([task])) == ({"run test"}, {"run unit"})
    assert checks.waived(Ledger(red()).task()) == checks.waived(Ledger().task()) == set()
    assert checks.known_to_run_tests([Ledger(checked(trial=None)).task()]) == set()


def test_required_files_are_always_in_scope():
    skill = r.SkillUse(name="", source="", sha256="", requires=("plan.md", "notes.md"))
    task = staged(scope=("src/", "docs/"), require=("notes.md",), skills=(skill,))
    paths = ["src/a", "docs/a", "notes.md", "plan.md", "other"]
    assert scope.required_files(task) == ["notes.md", "plan.md"]
    assert (scope.out_of_scope(task, paths), scope.unwritable(task, paths)) == (["other"], ["docs/a", "other"])
    assert scope.out_of_scope(Ledger().task(), paths) == scope.unwritable(Ledger().task(), paths) == []


@pytest.mark.parametrize(
    ("target", "out"),
    [
        *((target, False) for target in ("b", "../README", "./c/../../x", "top/dir/b", "..", "c//d", "x.git")),
        *(
            (target, True)
            for target in ("/etc", "../..", "top/..", "top/.GIT/config", "link", "./../../x", "c//../../..")
        ),
    ],
)
def test_where_a_link_leads(target, out):
    assert scope.leads_out("dir/link", {"dir/link": target, "dir/top": ".."}.get) == out


@pytest.mark.parametrize(("length", "out"), [(40, False), (41, True)])
def test_a_chain_of_links_is_followed_as_far_as_linux_does(length, out):
    assert scope.leads_out("0", {str(number): str(number + 1) for number in range(length)}.get) == out


@pytest.mark.parametrize(
    ("problems", "results", "doubts", "expected"),
    [
        ([], [result()], [], "verified"),
        ([], [result(), result(checks.HOOK)], [], "verified"),
        ([], [result(checks.HOOK)], [], "needs-review"),
        ([], None, [], "needs-review"),
        ([], [result()], ["a doubt"], "needs-review"),
        ([], [result(), result("b", NO_TEST_RAN)], ["a doubt"], "verify-failed"),
        (["a problem"], [result()], [], "verify-failed"),
    ],
)
def test_the_verdict(problems, results, doubts, expected):
    assert verdict.of(problems, results and trial(*results), doubts) == expected


@pytest.mark.parametrize(
    ("outcome", "tests", "before", "expected"),
    [
        ("passed", {}, False, "passed"),
        ("passed", {"cargo:": "0 ran, 0 skipped"}, False, "passed"),
        ("passed", PASSES | {"pytest:b": "skipped"}, True, "passed"),
        ("passed", {}, True, NO_TEST_RAN),
        ("passed", SKIPS, False, NO_TEST_RAN),
        ("passed", {"jest:": "0 ran, 3 skipped"}, False, NO_TEST_RAN),
        ("exit 1", SKIPS, True, "exit 1"),
    ],
)
def test_an_exit_status_of_0_is_not_always_a_pass(outcome, tests, before, expected):
    assert verdict.as_reported(run(outcome, tests), ran_tests_before=before).outcome == expected


def test_tests_are_counted_across_runners():
    outcomes = ["passed", "passed", "failed", "xfailed", "skipped", "ignored", "todo", "error"]
    named = {f"pytest:a.py::{number}:": outcome for number, outcome in enumerate(outcomes)}
    assert count(named | {"jest:": "10 ran, 20 skipped", "go:": "100 ran, 200 skipped"}) == (113, 224, 1)


@pytest.mark.parametrize(
    ("earlier", "alone", "for_the_base"),
    [
        (run(tests=PASSES, environment="there"), True, True),
        (run(tests=SKIPS, environment="here"), True, True),
        (run(tests=SKIPS, environment="there"), False, False),
        (run("exit 1", FAILS), False, True),
        (run("exit 1"), False, False),
        (run("exit 1", FAILS | {"pytest:b.py": "error"}), False, False),
        (run("timed out", FAILS), False, False),
        (run("exit 137", FAILS), False, False),
    ],
)
def test_when_a_remembered_run_stands_in(earlier, alone, for_the_base):
    assert [verdict.stands_in(earlier, "here", failure_will_do=each) for each in (False, True)] == [alone, for_the_base]


SEVEN = {f"pytest:{number}": "failed" for number in range(7)}
TWELVE = {f"pytest:{number}": "passed" for number in range(12)}
PUT_BACK = "with these as the base has them: t.py"
HUSHED, LOST = "check c exits 0, but reports failures: ", "tests that ran on the base no longer do: "


@pytest.mark.parametrize(
    ("here", "on_base", "as_base", "doubts"),
    [
        (run(tests=PASSES), run("exit 1", FAILS), run(tests=PASSES), []),
        (run(), None, run("exit 2"), [f"check c fails (exit 2) {PUT_BACK}"]),
        (run(), None, run("exit 1", SEVEN), [f"check c fails (0, 1, 2, 3, 4 and 2 more) {PUT_BACK}"]),
        (run(tests=SEVEN), None, None, [HUSHED + "0, 1, 2, 3, 4 and 2 more"]),
        (run(tests=FAILS), run("exit 1", FAILS), None, [HUSHED + "a"]),
        (run(tests=FAILS), run(tests=FAILS), run(tests=FAILS), []),
        (run(tests=PASSES), run(tests=PASSES), run(tests=FAILS), [HUSHED + "a"]),
        (run("exit 1", FAILS), run(tests=PASSES), None, []),
        (run(tests=SKIPS), run(tests=PASSES), run(tests=PASSES), [LOST + "a is now skipped"]),
        (run(tests=SKIPS), run("exit 2"), run(tests=PASSES), [LOST + "a is now skipped"]),
        (
            run(tests=SKIPS),
            run(tests=TWELVE),
            None,
            [LOST + ", ".join(f"{n} is gone" for n in range(10)) + " and 2 more"],
        ),
        (
            run(),
            run("timed out", PASSES),
            None,
            ["check c did not finish on the base (timed out), so a test may be gone unseen"],
        ),
    ],
)
def test_doubts(here, on_base, as_base, doubts):
    runs = ({"c": each} if each else {} for each in (here, on_base, as_base))
    assert list(verdict.doubts(*runs, ["t.py"])) == doubts


@pytest.mark.parametrize(
    ("pairs", "answer"),
    [
        ([], None),
        ([(run(), run())], False),
        ([(run("exit 1"), run()), (run(NO_SETUP), run())], True),
        ([(run(), run()), (run(NO_SETUP), run())], None),
        ([(run("exit 1"), run("exit 1"))], None),
        ([(run("exit 1", FAILS), run("exit 1", FAILS))], False),
        ([(run("exit 1", FAILS), run("exit 1", SEVEN))], True),
    ],
)
def test_whether_the_new_tests_fail_on_the_base(pairs, answer):
    with_tests, on_base = ({str(number): pair[side] for number, pair in enumerate(pairs)} for side in (0, 1))
    assert verdict.new_tests_fail_on_base(with_tests, on_base) is answer


def suite(outcome="exit 1", totals="0 ran, 0 skipped", **tests):
    results = {f"pytest:{name}": result for name, result in tests.items()} | ({"pytest:": totals} if totals else {})
    return verdict.Run("", outcome, 1, "", results, "")


RED = suite(old="failed", fine="passed")


@pytest.mark.parametrize(
    ("now", "before", "is_excused"),
    [
        (RED, RED, True),
        (suite(old="failed", fine="passed", new="passed"), RED, True),
        (suite(old="failed", fine="failed"), RED, False),
        (suite(old="failed", fine="failed"), suite(old="failed", fine="failed"), False),
        (RED, suite("passed", old="passed", fine="passed"), False),
        (RED, suite(old="passed", fine="failed"), False),
        (suite(old="failed"), RED, False),
        (suite(old="passed", fine="passed"), RED, False),
        (suite("exit 2", old="failed", fine="passed"), RED, False),
        (RED._replace(outcome="timed out"), RED._replace(outcome="timed out"), False),
        (suite(old="failed", fine="passed", file="error"), RED, False),
        (suite(old="failed", fine="passed", stopped="trouble"), RED, False),
        (suite(totals="", old="failed", fine="passed"), RED, False),
        (suite(totals="1 ran, 0 skipped", old="failed", fine="passed"), RED, False),
        (RED._replace(tests=RED.tests | {"go:TestOne": "passed"}), RED, False),
        (*[RED._replace(tests={"go:old": "failed"})] * 2, True),
    ],
)
def test_which_failures_are_tolerated(now, before, is_excused):
    judged = verdict.tolerate(now, before, {"old"})
    assert judged == (now._replace(outcome="passed", tolerated=("old",)) if is_excused else now)
    assert not list(verdict.doubts({"test": judged}, {}, {}, ()))


@pytest.mark.parametrize(
    ("earlier", "later", "is_flaky"),
    [
        (RED, RED, False),
        (suite(), suite("passed"), True),
        (RED, suite(old="passed", fine="failed"), True),
        (RED._replace(flaky=True), RED, True),
        (suite()._replace(obstacle="No network"), suite("passed"), False),
        (RED, suite("passed", old="skipped", fine="passed"), False),
    ],
)
def test_when_two_runs_show_a_check_to_be_flaky(earlier, later, is_flaky):
    assert verdict.is_flaky(earlier, later) is is_flaky


def test_flakiness_is_a_doubt_unless_the_base_has_it_too():
    steady = suite("passed", fine="passed")
    flaky = steady._replace(flaky=True)
    bases = ({"test": steady}, {}, {"test": flaky})
    doubt = "check test is flaky with this change, and was not seen to be without it"
    assert [list(verdict.doubts({"test": flaky}, base, {}, ())) for base in bases] == [[doubt], [doubt], []]


def test_the_sandbox_is_to_blame_only_if_it_is_in_the_way_on_the_base_too():
    kept = RED._replace(obstacle="No network")
    unharmed = kept._replace(outcome="passed")
    pairs = ((kept, kept), (kept, RED), (RED, kept), (unharmed, kept), (kept, unharmed))
    assert [verdict.is_obstructed({"test": now}, {"test": base}) for now, base in pairs] == [True] + [False] * 4
    assert not verdict.is_obstructed({"test": kept}, {})


@pytest.mark.parametrize(
    ("results", "failed"),
    [
        ({"pytest:a.py::one": "failed", "pytest:b.py::two": "passed", "pytest:": "0 ran, 0 skipped"}, ["a.py::one"]),
        ({"go:one": "failed"}, ["one"]),
        ({"pytest:one": "failed"}, []),
        ({"pytest:one": "failed", "pytest:": "3 ran, 0 skipped"}, []),
        ({"go:one": "failed", "go:two": "error"}, []),
        ({"go:one": "failed", "go:coverage": TROUBLE}, []),
        ({"go:one": "failed", "tap:two": "passed"}, []),
    ],
)
def test_a_failure_is_plain_when_one_runner_named_all_that_went_wrong(results, failed):
    assert plainly_failed(results) == failed
