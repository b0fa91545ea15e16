"""A whole feature, from its requirement, by a real agent CLI against the scripted model."""

import json
import shutil

import pytest

from tests.support import clients
from tests.support.packets import classes, states
from tests.support.scripted_model import report, say, shell

pytestmark = [
    pytest.mark.skipif(not clients.available(), reason="needs the real clients (make clients) and network namespaces"),
    pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed"),
]

NEEDS = {"cart": [], "price": ["cart"], "tax": ["price"], "stock": [], "bill": ["tax", "stock"]}
PACKET = {
    "title": "Bill a cart",
    "acceptance": [{"id": f"AC-{name}", "title": f"The {name} is right"} for name in NEEDS],
    "tasks": [
        {
            "id": name,
            "title": f"Add {name}",
            "depends_on": needs,
            "acceptance_refs": [f"AC-{name}"],
            "constraints": {"allowed_paths": [f"{name}.py", f"test_{name}.py"]},
            "verify": {"commands": [f"python -m pytest -q test_{name}.py"]},
        }
        for name, needs in NEEDS.items()
    ],
}
# Each task adds a module and its test. The first try at `tax` gets the module wrong.
WORK = (
    'name=${GIT_LOOP_TASK#shop-}; factor=2; test "$name" != tax || factor=3; name=${name%-fix1}; '
    'echo "def double(n): return n * $factor" > $name.py; '
    'echo "from $name import double" > test_$name.py; echo "def test_it(): assert double(2) == 4" >> test_$name.py'
)


def test_five_tasks_that_add_their_own_tests_need_a_person_only_for_the_one_that_fails(home):
    repo = home.project(files={"test_old.py": "def test_old(): pass\n", ".gitignore": "__pycache__/\n"})
    repo.write({"need.md": "Bill a cart, in whole cents.\n"})
    repo.loop("init", "--check", "python -m pytest -q", "--setup", "")
    repo.loop("policy", "set", "limits.failures", "1")

    def loop(script, line, status=0):
        argv = ["git", "loop", "feature", *line.split(), "--allow-external", "--json"]
        ran = clients.run("codex", home.path, script, argv, cwd=repo.path)
        assert ran.returncode == status, ran.stdout + ran.stderr
        assert all("in whole cents" in json.dumps(request) for request in ran.requests)
        return json.loads(ran.stdout)

    rounds = [shell(WORK), report()] * len(NEEDS)
    loop([say(json.dumps(PACKET))], "new shop --from need.md")
    halted = loop(rounds, "approve shop --run --jobs 1", status=1)
    assert classes(halted) == {"tax": ("ProductBug", "draft")}
    assert [name for name, state in states(halted).items() if state == "collected"] == ["cart", "price", "stock"]

    done = loop(rounds, "approve shop --follow-up tax --run --jobs 1")
    assert (done["head"]["state"], {row["status"] for row in done["coverage"]}) == ("verified", {"covered"})
    assert [failure["task"] for failure in done["failures"]] == ["shop-tax"]
    repo.loop("accept", "shop", "--land")
    repo.git("push")
    assert "6 passed" in repo.run("python", "-m", "pytest", "-q").stdout
