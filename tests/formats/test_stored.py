import json
from pathlib import Path

from gitloop.ledger.project import Project
from tests.formats.make import kinds
from tests.formats.recording import RECORDED, recording, restored

HERE = Path(__file__).parent


def test_a_stored_repository_of_format_1_opens_whole(home):
    expected = json.loads((HERE / "format-1.json").read_text())
    repo = restored(home)

    assert kinds(Project(repo.path)) == set(expected["kinds"])
    assert repo.json("fsck") == {"ok": True, "tasks": len(expected["tasks"]), "problems": []}
    assert repo.json("migrate", "--dry-run")["migrated"] > len(expected["tasks"])
    assert {each["name"]: each["state"] for each in repo.json("status", "--all")["tasks"]} == expected["tasks"]
    proof = repo.json("gate")
    assert proof["checked"] and [each["task"] for each in proof["commits"]] == expected["covered"]
    assert "+fixed" in repo.git("log", "-p", "refs/loop/evidence/fix")
    assert "Keep it small." in repo.loop("memory", "show").stdout
    assert repo.json("feature", "review", "shop")["state"] == "closed"


def test_help_and_json_are_as_recorded(home):
    for name, text in recording(home).items():
        assert text == (RECORDED / name).read_text(), "if that change is meant: make docs"
