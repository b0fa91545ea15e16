import json
from pathlib import Path

from gitloop.repo.project import Project
from tests.formats.make import kinds

HERE = Path(__file__).parent


def test_a_stored_repository_of_format_1_opens_whole(home):
    expected = json.loads((HERE / "format-1.json").read_text())
    origin = home.repo("origin.git", "--bare")
    origin.git("fetch", "-q", HERE / "format-1.bundle", "refs/*:refs/*")
    repo = home.clone(origin)
    repo.loop("init", "--trust", expected["root"])

    assert kinds(Project(repo.path)) == set(expected["kinds"])
    assert repo.json("fsck") == {"ok": True, "tasks": len(expected["tasks"]), "problems": []}
    assert repo.json("migrate")["migrated"] == 0
    assert {each["name"]: each["state"] for each in repo.json("status", "--all")["tasks"]} == expected["tasks"]
    proof = repo.json("gate")
    assert proof["checked"] and [each["task"] for each in proof["commits"]] == expected["covered"]
    assert "+fixed" in repo.git("log", "-p", "refs/loop/evidence/fix")
    assert "Keep it small." in repo.loop("memory", "show").stdout
    assert repo.json("feature", "review", "shop")["state"] == "closed"
