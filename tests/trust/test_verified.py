"""What is no pass: tests that did not run, the user's own checkout, rejected work, and links that lead out."""

import pytest

from tests.support.repo import FIX
from tests.support.workers import evidence

CALC = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
    ".gitignore": "__pycache__/\nbuild/\n.venv/\n",
}
NEEDS_DATABASE = """import os, pytest
from calc import add

@pytest.mark.skipif(not os.environ.get("{}"), reason="no database")
def test_with_a_database():
    assert add(1, 1) == 2
"""
PYTEST = "python -m pytest -q -p no:cacheprovider"


def project(home, check=PYTEST, files=None):
    repo = home.project(files=CALC | (files or {}))
    repo.loop("init", "--check", check.replace("CHECKOUT", str(repo.path)))
    return repo


def tried(repo, name, command):
    repo.task(name, command, "--max-rounds=1", status=None)
    return repo.show(name)


def test_a_check_that_skips_every_test_has_not_passed(home):
    repo = project(home, files={"test_calc.py": NEEDS_DATABASE.format("DB_PASSWORD")})
    repo.home.env["DB_PASSWORD"] = "made-up-81723"
    task = tried(repo, "a", "echo '# A remark' >> calc.py")
    assert (task["state"], task["checks"][0]["outcome"]) == ("verify-failed", "no test ran")
    assert "loop.passEnv" in evidence(repo, "a", "test.log")[0]
    repo.git("config", "loop.passEnv", "DB_PASSWORD")
    repo.loop("verify", "a")


@pytest.mark.parametrize("check", [PYTEST, f"{PYTEST} -q", "sh run"])
def test_a_runner_that_falls_silent_has_not_passed_however_it_is_called(home, check):
    repo = project(home, check, {"run": PYTEST})
    task = tried(repo, "a", "printf 'import os\\nos._exit(0)\\n' > calc.py")
    assert (task["state"], task["checks"][0]["outcome"]) == ("verify-failed", "no test ran")


def test_nor_if_it_falls_silent_only_as_merged(home):
    repo = project(home)
    repo.task("a", """printf 'import os\\nif os.path.exists("b"): os._exit(0)\\n' >> calc.py""")
    repo.land("b", "touch b")
    assert "no test ran" in repo.loop("accept", "a", "--land", status=1).stderr


def test_a_check_that_never_reports_tests_passes_on_its_exit_status(home):
    task = tried(project(home, "echo 'test spec make check'"), "a", "touch a")
    assert (task["state"], task["checks"][0]["tests_passed"]) == ("verified", None)


def test_counts_are_shown_and_a_pass_with_skips_holds_only_for_its_environment(home):
    repo = project(home, files={"test_db.py": NEEDS_DATABASE.format("DATABASE")})
    repo.task("a", "echo 'def add(a, b): return 5' > calc.py")
    for words in (["show", "a"], ["audit", "a"]):
        assert "1 test passed, 1 skipped" in repo.loop(*words).stdout
    assert "1 test passed, 1 skipped" in repo.git("log", "-1", "loop/a")
    assert "checking" not in repo.loop("verify", "a").stderr
    assert not repo.json("verify", "a", env={"DATABASE": "up"}, status=1)["checks"][0]["flaky"]


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_by_no_road_does_a_check_test_the_users_checkout(home, sandbox):
    home.env["GIT_LOOP_SANDBOX"] = sandbox
    repo = project(home, "true")
    if repo.loop("start", "probe", "Probe", "--command", "touch a", "--run", status=None).returncode:
        pytest.skip(f"{sandbox} does not work here")
    (home.path / "link").symlink_to(repo.path)
    (home.path / "script").write_text(f"cd {repo.path} && grep -q 'a + b' calc.py")
    repo.write({"build/calc.py": CALC["calc.py"], ".venv/pyvenv.cfg": "", ".venv/bin/tool": "true"})
    roads = (
        f"cd {repo.path} && {PYTEST}",
        "sh ~/script",
        "grep -q 'a + b' ~/link/calc.py",
        f"! grep -rq 'a - b' {repo.path} --include='*.py'",
        f"git -C {repo.path} show HEAD:calc.py | grep -q 'a + b'",
        f"sh {repo.path}/.venv/bin/tool && grep -q 'a + b' calc.py",
    )
    stale_build = f"grep -q 'a + b' {repo.path}/build/calc.py"
    options = [word for line in (*roads, stale_build) for word in ("--check", line)]
    for name, command in (("good", "touch a"), ("bad", "sed -i 's/a + b/a - b/' calc.py")):
        repo.task(name, command, "--max-rounds=1", *options, status=1)
        passed = [each["command"] for each in repo.show(name)["checks"][1:] if each["outcome"] == "passed"]
        assert passed == (list(roads) if name == "good" else [])


@pytest.mark.parametrize("how", ["rework", "feedback"])
def test_work_that_was_sent_back_does_not_return_unchanged_as_verified(repo, how):
    repo.task()
    repo.loop(how, "fix", "Do it another way")
    assert "just as it was when it was sent back" in repo.loop("run", "fix", status=1).stdout
    repo.loop("verify", "fix", status=1)
    repo.loop("verify", "fix", "--drop-feedback")
    repo.loop("accept", "fix")


def test_nor_by_way_of_another_round(repo):
    repo.task("fix", f"{FIX}; test $GIT_LOOP_ROUND != 2 || echo broken again > src/app.txt")
    repo.loop("rework", "fix", "Do it another way")
    repo.loop("run", "fix", status=1)


def test_a_new_link_must_stay_inside_the_checkout(repo):
    links = {"absolute": repo.path, "up": "src/../../x", "git": ".git/config", "via": "src/top/../x"}
    making = "; ".join(f"ln -s {target} {name}" for name, target in links.items())
    task = tried(repo, "a", f"{FIX}; ln -s .. src/top; ln -s ../README.md src/inside; {making}")
    assert task["state"] == "verify-failed"
    assert {name for name in (*links, "src/top", "src/inside") if f"link {name} leads out" in task["reason"]} == {
        *links
    }

    repo.git("switch", "-qc", "side")
    (repo.path / "hosts").symlink_to("/etc/hosts")
    repo.commit("A person may mean it", {"src/app.txt": "fixed\n"})
    assert repo.json("adopt", "side", status=1)["state"] == "needs-review"
