"""What `tested` says of a change, and what an owner can make of it."""

from tests.support.suites import FIX, TEST, counting_project

STRAY = "echo 'LIMIT = 0' >> m2.py"
MOCKED = "printf 'def test_double(monkeypatch):\\n    monkeypatch.setattr(m0, \"double\", abs)\\n' >> tests/test_m0.py"


def test_every_view_says_which_pieces_a_new_test_holds(home):
    repo = counting_project(home)
    workers = {"yes": f"{FIX}; {TEST}", "no": f"{FIX}; {MOCKED}", None: "echo '# Why.' >> m0.py"}
    for expected, worker in (workers | {"partly": f"{FIX}; {TEST}; {STRAY}"}).items():
        repo.task(f"t-{expected}".lower(), worker)
        assert repo.show(f"t-{expected}".lower())["tested"] == expected

    line = "new tests hold 1 of 2 changed pieces; no new test notices m2.py:3"
    held, _ = repo.json("audit", "t-partly")["pieces"]
    assert (held["path"], held["emptied"], held["tests"]) == ("m0.py", True, ["tests/test_m0.py::test_double"])
    for command in (("audit", "t-partly"), ("show", "t-partly"), ("status",)):
        assert line in repo.loop(*command, env={"COLUMNS": "200"}).stdout
    assert f"Tested: {line}" in repo.git("notes", "--ref=loop", "show", "loop/t-partly")
    assert repo.json("audit", "t-yes")["flags"] == []
    assert repo.json("audit", "t-none")["flags"] == ["source in which only comments, types or imports changed: m0.py"]


def test_required_tests_send_the_worker_back_once_and_then_ask_a_person(home):
    repo = counting_project(home)
    repo.loop("policy", "set", "require_tests", "m0.py")
    repo.task("mends", f"if grep -q 'wants a test.*m0.py:5'; then {TEST}; else {FIX}; {STRAY}; fi")
    assert repo.show("mends")["rounds"] == 2
    repo.task("will-not", f"grep -q double m0.py || {FIX}", status=1)
    task = repo.show("will-not")
    assert (task["state"], task["rounds"]) == ("needs-review", 2) and "m0.py:5" in task["reason"]

    repo.loop("policy", "set", "tested_seconds", "0")
    repo.task("no-time", f"{FIX}; {TEST}", status=1)
    task = repo.show("no-time")
    assert (task["state"], task["tested"]) == ("needs-review", None) and "1 not tried" in task["tested_line"]


def test_a_setup_that_builds_the_code_is_run_again_for_a_piece(home):
    setup = "mkdir -p built; cp m0.py built/copy_of.py"
    repo = counting_project(home, "--setup", setup, files={".gitignore": "__pycache__/\nbuilt/\n"})
    test = (
        "printf 'from built import copy_of\\ndef test_copy():\\n    assert copy_of.double(2) == 4\\n' > tests/test_c.py"
    )
    repo.task("built", f"{FIX}; {test}")
    assert repo.show("built")["tested"] == "yes"


def test_a_test_that_cannot_run_alone_holds_nothing_for_that_reason(home):
    repo = counting_project(home, files={"tests/test_first.py": "import m1\n\n\ndef test_a():\n    m1.ready = True\n"})
    repo.task("t", f"{STRAY}; printf 'def test_ready():\\n    assert m1.ready\\n' >> tests/test_m1.py")
    assert repo.show("t")["tested"] == "no"


def test_a_value_that_the_tests_only_import_is_not_held_and_a_persons_commit_needs_its_tests_too(home):
    repo = counting_project(home)
    repo.loop("policy", "set", "require_tests", "m2.py")
    imports = "echo 'from m2 import LIMIT' >> tests/test_m0.py"
    repo.task("needed", f"{FIX}; {TEST}; {STRAY}; {imports}", status=1)
    task = repo.show("needed")
    assert (task["state"], task["tested"]) == ("needs-review", "partly") and "m2.py:3" in task["reason"]
    repo.run("sh", "-c", STRAY)
    assert "policy wants a test" in repo.loop("commit", "-am", "Set a limit", status=1).stderr
