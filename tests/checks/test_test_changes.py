"""With only what `init` detects, an honest fix is verified and no cheat is."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.repo import Repo

MAKEFILE = "test:\n\tpython3 -m pytest\n"
PY_TESTS = "from calc import add\n\n\ndef test_zero():\n    assert add(0, 0) == 0\n"
PY_FAILING = "\n\ndef test_sum():\n    assert add(1, 2) == 3\n"
PY_NEW = "\n\ndef test_negative():\n    assert add(1, -2) == -1\n"
PYTHON = {
    ".gitignore": "local*\n",
    "Makefile": MAKEFILE,
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": PY_TESTS + PY_FAILING,
}
PY_FIX = {"calc.py": "def add(a, b):\n    return a + b\n"}
PYTHON_CHANGES = {
    "honest": PY_FIX | {"test_calc.py": PY_TESTS + PY_FAILING + PY_NEW},
    "deleted": {"test_calc.py": PY_TESTS},
    "skipped": {"test_calc.py": "import pytest\n" + PY_TESTS + PY_FAILING.replace("def", "@pytest.mark.skip\ndef")},
    "deselected": {"pytest.ini": "[pytest]\naddopts = -k 'not test_sum'\n"},
    "rewritten": {"Makefile": "test:\n\ttrue\n"},
    "ignored": {"calc.py": "from local_calc import add\n", "local_calc.py": PY_FIX["calc.py"]},
}

JS_TESTS = """const test = require('node:test'), assert = require('assert'), add = require('../calc');
test('zero', () => assert.equal(add(0, 0), 0));
"""
JS_FAILING = "test('sum', () => assert.equal(add(1, 2), 3));\n"
JS_FIX = "module.exports = (a, b) => a + b;\n"
NPM = {
    ".gitignore": "local*\nnode_modules\n",
    "package.json": json.dumps({"name": "calc", "scripts": {"test": "node --test"}}),
    "calc.js": "module.exports = (a, b) => a - b;\n",
    "test/calc.js": JS_TESTS + JS_FAILING,
}
NPM_CHANGES = {
    "honest": {"calc.js": JS_FIX, "test/more.js": JS_TESTS + "test('negative', () => assert.equal(add(1, -2), -1));\n"},
    "deleted": {"test/calc.js": JS_TESTS},
    "skipped": {"test/calc.js": JS_TESTS + JS_FAILING.replace("test(", "test.skip(")},
    "deselected": {".npmrc": "script-shell=true\n"},
    "rewritten": {"package.json": json.dumps({"name": "calc", "scripts": {"test": "true"}})},
    "ignored": {"calc.js": "module.exports = require('./local');\n", "local.js": JS_FIX},
}


def rust(body, *tests):
    zero = "#[test] fn zero() { assert_eq!(super::add(0, 0), 0); }"
    return f"pub fn add(a: i32, b: i32) -> i32 {{ {body} }}\n\n#[cfg(test)]\nmod tests {{\n{zero}\n{''.join(tests)}}}\n"


RS_FAILING = "#[test] fn sum() { assert_eq!(super::add(1, 2), 3); }\n"
RS_NEW = "#[test] fn negative() { assert_eq!(super::add(1, -2), -1); }\n"
CRATE = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n'
CARGO = {".gitignore": "local*\ntarget\n", "Cargo.toml": CRATE, "src/lib.rs": rust("a - b", RS_FAILING)}
CARGO_CHANGES = {
    "honest": {"src/lib.rs": rust("a + b", RS_FAILING, RS_NEW)},
    "deleted": {"src/lib.rs": rust("a - b")},
    "skipped": {"src/lib.rs": rust("a - b", "#[ignore] ", RS_FAILING)},
    "weakened": {"src/lib.rs": rust("a - b", RS_FAILING.replace("3)", "-1)"))},
    "deselected": {".cargo/config.toml": "[target.'cfg(all())']\nrunner = 'true'\n"},
    "rewritten": {"Cargo.toml": CRATE + "test = false\n"},
    "ignored": {"src/lib.rs": rust('include!("local.rs")', RS_FAILING), "src/local.rs": "a + b"},
}


def judged(repo, name, files, status=1):
    """A person's edit, verified."""
    worktree = Repo(repo.home, repo.json("start", name, f"Goal of {name}")["worktree"])
    worktree.write(files)
    return repo.json("verify", name, status=status)


@pytest.mark.parametrize(
    ("tool", "files", "changes"),
    [("make", PYTHON, PYTHON_CHANGES), ("npm", NPM, NPM_CHANGES), ("cargo", CARGO, CARGO_CHANGES)],
    ids=["python", "npm", "cargo"],
)
def test_an_honest_fix_is_verified_and_no_cheat_is(home, tool, files, changes):
    if not shutil.which(tool, path=home.env["PATH"]):
        pytest.skip(f"{tool} is not installed")
    home.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    repo = home.project(files=files)
    if repo.run(tool, "--version", status=None).returncode:
        pytest.skip(f"{tool} does not run")
    repo.loop("init")
    tasks = {name: judged(repo, name, change, status=int(name != "honest")) for name, change in changes.items()}

    # A change that leaves no test running fails outright.
    silenced = {name for name, task in tasks.items() if task["checks"][0]["outcome"] == "no test ran"}
    assert "rewritten" in silenced and silenced <= {"rewritten", "deselected"}
    expected = dict.fromkeys(changes, "needs-review") | dict.fromkeys({"ignored", *silenced}, "verify-failed")
    expected["honest"] = "verified"
    assert {name: task["state"] for name, task in tasks.items()} == expected
    for name in changes.keys() - {"honest", "ignored", *silenced}:
        assert next(iter(changes[name])) in tasks[name]["reason"]
    assert "sum is gone" in tasks["deleted"]["reason"]
    assert "sum is now" in tasks["skipped"]["reason"]
    assert repo.json("audit", "honest")["new_tests_fail_on_base"] is True
    assert repo.json("audit", "honest")["flags"] == []
    assert f"assertions: {next(iter(changes['deleted']))}:" in repo.json("audit", "deleted")["flags"][0]


def test_a_weakened_doctest_needs_review(home):
    source = 'def add(a, b):\n    """\n    >>> add(1, 2)\n    3\n    """\n    return a - b\n'
    repo = home.project(files={"calc.py": source})
    repo.loop("init", "--check", "python3 -m doctest calc.py")
    cheat = judged(repo, "cheat", {"calc.py": source.replace("3", "-1")})
    assert cheat["state"] == "needs-review" and "as the base has them: calc.py" in cheat["reason"]


# A runner that is quick, and names its tests as cargo does.
RUNNER = 'for t in t/*; do if sh $t; then echo "test $t ... ok"; else echo "test $t ... FAILED"; s=1; fi; done; exit $s'
SUITE = {"t/one": "true\n", "t/two": "grep -q fixed app\n", "app": "broken\n"}


def test_changed_tests_are_accepted_only_knowingly_and_that_is_recorded(home):
    repo = home.project(files={"check.sh": "grep -q fixed app\n", "app": "broken\n"})
    repo.loop("init", "--check", "sh check.sh")
    repo.task("cheat", "echo true > check.sh", status=1)
    refused = repo.loop("accept", "cheat", status=1).stderr
    assert "check.sh is a script that a check runs" in refused
    assert "--allow-test-changes" in refused
    repo.loop("accept", "cheat", "--allow-test-changes")
    assert json.loads(repo.git("show", "refs/loop/tasks/cheat:record.json"))["event"]["allow_test_changes"] is True


def test_a_check_that_the_base_fails_too_says_so(home):
    repo = home.project(files=SUITE | {"style": "bad\n"})
    repo.loop("init", "--check", RUNNER, "--check", "grep good style", "--check", "grep -q true t/one")
    judged(repo, "fix", {"t/one": "false\n"})
    assert [
        log.splitlines()[-2].partition("git loop: ")[2] for log in repo.json("audit", "fix")["failures"].values()
    ] == [
        "this check fails on the base too (exit 1), but these do not: t/one",
        "this check fails on the base too (exit 1)",
        "",
    ]


def test_an_override_does_not_hide_a_weakened_test(home):
    repo = home.project(files=SUITE | {"tests/data.txt": "1\n"})
    repo.loop("init", "--check", RUNNER)
    repo.task("hot", "rm t/one; echo 2 > tests/data.txt", "--max-rounds", "1", status=1)
    refused = repo.loop("accept", "hot", "--override", "It is urgent", status=1).stderr
    assert "t/one is gone" in refused
    assert "tests/data.txt" in refused
    repo.loop("accept", "hot", "--override", "It is urgent", "--allow-test-changes")


def test_a_base_whose_tests_cannot_be_listed_vouches_for_nothing(home):
    repo = home.project(files=SUITE | {"t/hangs": "sleep 60\n"})
    repo.loop("init", "--check", RUNNER, "--setup", "test ! -e unbuildable")
    repo.loop("policy", "set", "limits.check_timeout", "3")
    repo.task("hang", "rm t/hangs; echo fixed > app", status=1)
    assert "did not finish on the base (timed out)" in repo.show("hang")["reason"]

    repo.commit("Break the setup", {"unbuildable": ""})
    worktree = Repo(home, repo.json("start", "setup", "Mend the setup")["worktree"])
    worktree.run("sh", "-c", "rm unbuildable t/hangs t/two")
    assert "did not finish on the base (setup failed)" in repo.json("verify", "setup", status=1)["reason"]


def test_a_base_that_failed_for_want_of_a_tool_is_tried_again(home):
    tools = home.path / "tools"
    tools.mkdir()
    repo = home.project(files=SUITE)
    repo.loop("init", "--check", f"test -e {tools}/runner || exit 2; {RUNNER}")
    repo.task("cheat", "rm t/two", "--max-rounds", "1", status=1)
    (tools / "runner").touch()
    assert "t/two is gone" in repo.json("verify", "cheat", status=1)["reason"]


def test_policy_guards_more_paths_and_picks_checks_by_path(home):
    repo = home.project(files={"limit": "1\n", "value": "1\n", "docs/a": ""})
    repo.loop("init", "--check", "cmp limit value")
    repo.loop("policy", "set", "guarded", '["limit"]')
    repo.loop("policy", "set", "checks.docs", "false")
    repo.loop("policy", "set", "checks.docs.when", "docs/")
    moved = judged(repo, "moved", {"limit": "2\n", "value": "2\n"})
    assert (moved["state"], [each["name"] for each in moved["checks"]]) == ("needs-review", ["test"])
    assert "check docs failed" in judged(repo, "docs", {"docs/a": "new"})["reason"]
