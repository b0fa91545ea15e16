"""The whole suite runs once for a tree, and no short cut lets a cheat through."""

import json
import shutil

import pytest

from gitloop.checks.shortcuts.narrowing import is_linter, named_by
from gitloop.checks.shortcuts.python_tests import touched
from tests.support.suites import BREAK, FIX, TEST, WHOLE, counting_project

NEW = "tests/test_m0.py::test_double"


def test_a_fix_with_its_test_runs_the_suite_once_and_setup_once(home):
    setups = home.path / "counts" / "setups"
    repo = counting_project(home, "--setup", f"echo >> {setups}")
    setups.write_text("")
    repo.land("fix", f"{FIX}; {TEST}")
    repo.git("push", "-q")
    ran = repo.ran()
    assert ran[WHOLE] == NEW and len(set(ran[:WHOLE])) == WHOLE and set(ran[WHOLE:]) == {NEW}
    assert setups.read_text() == "\n\n"  # In the worktree, and in one room.

    repo.task("edit", "sed -i 's/same(1) == 1/same(10) == 10/' tests/test_m1.py")
    assert {name.partition("::")[0] for name in repo.ran()[WHOLE - 2 :]} == {"tests/test_m1.py"}

    repo.task("bent", f"{BREAK}; sed -i 's/== [12]/== 0/' tests/test_m3.py", status=1)
    assert repo.state("bent") == "needs-review" and repo.ran().count("tests/test_m0.py::test_0") == 1


MASK = "m3.same = lambda x: x"
CHEATS = {
    "top-level": ("tests/test_a.py", f"import m3\n{MASK}\n\n\ndef test_new():\n    pass\n"),
    "body": ("tests/test_a.py", f"import m3\n\n\ndef test_new():\n    {MASK}\n"),
    "decorator": (
        "tests/test_a.py",
        "import m3, pytest\n@pytest.mark.parametrize('a', [setattr(m3, 'same', abs)])\ndef test_new(a):\n    pass\n",
    ),
    "shadow": ("tests/test_m3.py", "\nimport m2 as m3\n"),
    "same-name": ("tests/test_m3.py", "\n\ndef test_1():\n    pass\n\n\ndef test_2():\n    pass\n"),
    "fixture": ("tests/test_m3.py", f"\nimport pytest\n\n\n@pytest.fixture(autouse=True)\ndef fix():\n    {MASK}\n"),
}


def test_new_tests_cannot_mask_the_old_ones(home):
    repo = counting_project(home)
    for name, (path, text) in CHEATS.items():
        (home.path / name).write_text(text)
        repo.task(name, f"{BREAK}; cat {home.path / name} >> {path}", "--max-rounds", "1", status=1)
        assert repo.show(name)["reason"].startswith("check test fails") or name == "body"
    assert repo.json("audit", "body")["verdict"] == "needs-review"


def test_a_new_test_that_spoils_those_after_it_fails_though_it_ran_last(home):
    source = "LIMITS = {'most': 9}\n\n\ndef same(x):\n    return min(x, LIMITS['most'])\n"
    repo = counting_project(home, files={"m3.py": source})
    spoil = "printf 'import m3\\ndef test_new():\\n    m3.LIMITS.update(most=0)\\n' > tests/test_a.py"
    repo.task("spoils", spoil, "--max-rounds", "1", status=1)
    assert "test_m3.py::test_1" in repo.json("audit", "spoils")["failures"]["test"]
    repo.ran()
    repo.task("harmless", spoil.replace("most=0", "most=5"))
    assert len(repo.ran()) == 2 * (WHOLE + 1)


def test_a_suite_that_needs_its_order_gets_it(home):
    ordered = "state = []\n\n\ndef test_open():\n    state.append(1)\n\n\ndef test_close():\n    state.clear()\n"
    repo = counting_project(home, files={"tests/test_order.py": ordered})
    insert = "sed -i 's/^def test_close/def test_between():\\n    assert state\\n\\n\\n&/' tests/test_order.py"
    repo.task("between", insert)
    assert repo.json("audit", "between")["flags"] == []


def test_a_tasks_check_may_name_the_test_that_it_adds_but_hides_no_other_change(home):
    repo = counting_project(home, check="true")
    new = "printf 'import m0\\n\\n\\ndef test_double():\\n    assert m0.double(2) == 4\\n' > tests/test_double.py"
    check = ("--check", "python -m pytest tests/test_double.py tests/test_m3.py")
    repo.task("honest", f"{FIX}; {new}", *check)
    repo.task("by-name", f"{FIX}; {TEST}", "--check", f"python -m pytest {NEW}")
    repo.task("cheat", f"{FIX}; {new}; {BREAK}; sed -i 's/== [12]/== 0/' tests/test_m3.py", *check, status=1)
    assert repo.state("cheat") == "needs-review"


def test_tests_are_taken_from_the_runners_report_when_it_prints_none(home):
    case = '<testcase classname="A" name="%s"/>'
    write = f"(echo '<testsuite>'; for t in $(cat names); do printf '{case}' $t; done; echo '</testsuite>') > junit.xml"
    repo = counting_project(home, "--check", write, check="python -m pytest > /dev/null", files={"names": "one two\n"})
    repo.task("lose", "echo one > names", status=1)
    task = repo.show("lose")
    assert [check["tests_passed"] for check in task["checks"]] == [WHOLE, 1]
    assert "A.two is gone" in task["reason"]


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_a_runner_that_keeps_files_apart_runs_only_the_changed_one_again(home):
    def file(name, value):
        return f"require('node:test')('{name}', () => require('assert').equal(require('../app'), {value}));\n"

    files = {f"test/{name}.test.js": file(name, 1) for name in "abc"} | {"app.js": "module.exports = 1;\n"}
    repo = home.project(files=files)
    repo.loop("init", "--check", "node --test")
    repo.task("more", f"echo {json.dumps(file('d', 1).strip())} >> test/a.test.js")
    assert [check["tests_passed"] for check in repo.json("audit", "more")["checks_as_base"]] == [1]
    repo.task("bent", "sed -i 's/1/2/' app.js test/*", status=1)
    assert "as the base has them" in repo.show("bent")["reason"]


def test_only_a_landed_commit_fills_the_compilers_caches(home):
    slow = "test -e quick || sleep 2"
    check = f'{slow}; mkdir -p "$GOCACHE"; ! grep -q poison "$GOCACHE/built" && cat note >> "$GOCACHE/built"'
    repo = home.project(files={"note": "landed\n"})
    repo.loop("init", "--check", f'{check}; s=$?; cat "$GOCACHE/built"; exit $s')
    repo.task("one", "echo poison > note; touch quick")
    repo.task("two", "echo two > note; touch quick")
    repo.task("three", "echo poison > note; touch quick other")
    log = next(path for path in repo.json("audit", "three")["evidence"] if "/checks/" in path)
    assert repo.git("show", log).splitlines()[1:-1] == ["landed", "poison"]


OLD = (
    "import m\n\nCASES = cases()\n\n\ndef cases():\n    pass\n\n\nclass TestA:\n    def test_a(self):\n        m.f()\n"
)


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (OLD + "\n# A comment.\n", ((), True, True)),
        (OLD + "\n    def test_b(self):\n        pass\n", (("test_b",), True, True)),
        ("import os\n" + OLD + "\n\ndef helper():\n    pass\n\n\ndef test_b():\n    pass\n", (("test_b",), True, True)),
        (OLD.replace("m.f()", "m.g()"), (("test_a",), False, True)),
        (OLD + "\n    def setup_method(self):\n        pass\n", (None, False, True)),
        (OLD + "\n\nfrom fake import *\n", (None, False, True)),
        (OLD.replace("    pass", "    m.f = None"), (None, False, False)),
        (OLD + "\n\n@register\ndef helper():\n    pass\n", (None, False, False)),
        (OLD + "\n\nCASES = cases()\n", (None, False, False)),
        (OLD + "def (", (None, False, False)),
    ],
)
def test_which_tests_an_edit_touches(new, expected):
    assert touched(OLD.encode(), new.encode()) == expected


def test_which_lines_only_read_code():
    assert all(map(is_linter, ("ruff check . && uv run mypy", "npx eslint src", "cd web && npm run lint")))
    assert not any(map(is_linter, ("ruff check && python test.py", "make test", "sh check.sh", "")))


def test_which_new_files_a_line_names():
    paths = ["tests/test_a.py", "tests/new/test_b.py"]
    assert named_by("pytest tests", paths, ["tests"]) == []
    assert named_by("python -m unittest tests.test_a", paths, ["tests"]) == paths[:1]
    assert named_by("pytest ./tests/new/", paths, ["tests"]) == paths[1:]
