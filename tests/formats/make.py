"""Store a repository of the current format, for every later release to open: `python -m tests.formats.make`.

Once a format has been released, its fixture is never made again.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from unittest import mock

from gitloop.core.records.task import EVENTS
from gitloop.core.stored import FORMAT
from gitloop.features.ledger import FeatureLedger
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from tests.fuzz.dice import Dice
from tests.fuzz.folds import KINDS
from tests.support import packets, plans, tamper
from tests.support.repo import CHECK, FIX, Home

HERE = Path(__file__).parent
# Evidence names the worktree, so it is made at a path that says nothing of the machine.
WORKSHOP = Path("/tmp/git-loop-fixture")


def kinds(project):
    ledgers = project.store.refs("refs/loop/tasks/", "refs/loop/features/") | {
        "": project.store.ref("refs/loop/memory")
    }
    found = project.git.run("rev-list", *ledgers.values()).split()
    records = (project.store.item(project.store.tree(oid), "record.json") for oid in found)
    return {json.loads(project.store.content(record))["kind"] for record in records}


def _stories(repo):
    repo.loop("init", "--check", CHECK)
    repo.loop(
        "key",
        "add",
        f"{tamper.new_key(repo.home, 'other', '-t', 'ecdsa', '-C', 'other@example.com')}.pub",
        "--role=auditor",
    )
    repo.task("fix")
    repo.loop("rework", "fix", "Say more")
    repo.loop("verify", "fix")
    repo.loop("accept", "fix", "--land")
    repo.loop("ship", "--command", "true")
    prompt = next(
        path for path in repo.git("ls-tree", "-r", "--name-only", "refs/loop/evidence/fix").split() if "prompt" in path
    )
    repo.loop("purge", "fix", prompt, "It said too much")

    repo.task("given-up", "exit 1", "--max-rounds", "1", status=1)
    for words in (["feedback", "Try again"], ["extend", "--rounds", "1"], ["restart"], ["cancel"]):
        repo.loop(words[0], "given-up", *words[1:])
    repo.task("waived", "echo late > late.txt", "--check", "false", "--max-rounds", "1", status=1)
    repo.loop("accept", "waived", "--override", "A hotfix", "--land")

    plan = plans.saved(repo, plans.plan(*[plans.step("echo more >> one.txt")] * 3, task_id="planned"))
    repo.loop("start", "planned", "Follow a plan", "--command", plans.OBEYS, "--plan", plan)
    repo.loop("approve", "planned")
    repo.loop("run", "planned", status=None)
    repo.loop("plan", "planned", "--rollback")
    repo.loop("start", "staged", "Go through stages", "--command", f"{FIX}; touch two.txt 2>/dev/null; echo Done")
    repo.loop("stages", "run", "staged")

    packets.approved(repo, "shop", packets.task("cart"))
    repo.loop("feature", "run", "shop", "--command", packets.WORKER)
    for words in (["feature", "verify"], ["feature", "deliver"], ["accept", "--land"], ["feature", "close"]):
        repo.loop(*words, "shop")
    repo.loop("memory", "set", "brief", "A small project.")
    repo.loop("memory", "add", "Keep it small.")
    repo.loop("memory", "propose", "Keep it plain.")
    repo.loop("start", "specimens", "Hold one record of each kind that no story here makes")
    repo.loop("feature", "new", "specimens")


def _specimens(project):
    """Those kinds need a forge, an agent or a second clone. They get their simplest fields, and real signatures."""
    head = project.branch_tip("main")
    known = {name: lambda: head for name in ("base", "commit", "tip")} | {"name": lambda: "specimens"}
    for kind in sorted(set(KINDS) - kinds(project)):
        ledger = (FeatureLedger if kind.startswith("feature-") else TaskLedger)(project, "specimens")
        ledger.append(EVENTS[kind].model_validate(Dice(b"").fields(EVENTS[kind], known)))


def main():
    WORKSHOP.mkdir()
    try:
        repo = Home(WORKSHOP).project()
        _stories(repo)
        with mock.patch.dict(os.environ, repo.home.env, clear=True):
            _specimens(Project(repo.path))
        repo.loop("fsck")
        everything = repo.run("git", "cat-file", "--batch-all-objects", "--batch").stdout
        for private in ("PRIVATE KEY", str(HERE.parents[1]), sys.prefix, f"{Path.home()}/"):
            assert private not in everything, private
        refs = [
            ref for ref in repo.git("for-each-ref", "--format=%(refname)", "refs/loop/").split() if "rescue" not in ref
        ]
        repo.git("bundle", "create", "-q", HERE / f"format-{FORMAT}.bundle", "main", *refs)
        expected = {
            "root": repo.json("policy", "show")["root"],
            "kinds": KINDS,
            "tasks": {each["name"]: each["state"] for each in repo.json("status", "--all")["tasks"]},
            "covered": [each["task"] for each in repo.json("gate")["commits"]],
        }
        (HERE / f"format-{FORMAT}.json").write_text(json.dumps(expected, indent=1) + "\n")
    finally:
        shutil.rmtree(WORKSHOP)


if __name__ == "__main__":
    main()
