"""Gives a repository many landed tasks, quickly.

It takes the records of the task `model`, which went through the real commands, and signs them again for new commits.
"""

import json
import re
import sys

import pygit2
from pygit2.enums import Option

from gitloop.git.store import FILE, Item
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TASKS, WORK, TaskLedger, rebuild_notes


def main(count):
    project = Project()
    pygit2.option(Option.ENABLE_FSYNC_GITDIR, False)
    store, model = project.store, TaskLedger(project, "model").load()
    files = store.ref("refs/loop/evidence/model")
    landed, tip, first, refs = model.landings[0].tip, project.branch_tip("main"), len(store.refs(TASKS)), {}
    for number in range(first, first + count):
        name = f"t{number}"
        tree = store.edit(store.tree(tip), {f"pkg{number % 100}/file.txt": Item(FILE, store.write(name.encode()))})
        checkpoint = store.scratch_commit(tree, tip, message=f"{name}: round 1")
        commit = store.scratch_commit(tree, tip, message=f"Goal of {name}\n\nLoop-Task: {name}\n")
        swaps = {model.base: tip, model.commit: checkpoint, landed: commit, store.tree(landed): tree}
        ledger, parents = TaskLedger(project, name), []
        for entry, _, _ in model.history:
            text = entry.event.model_dump_json().replace('"name":"model"', f'"name":"{name}"')
            text = re.sub("[0-9a-f]{40}", lambda oid, swaps=swaps: swaps.get(oid[0], oid[0]), text)
            parents = [ledger.sign(type(entry.event)(**json.loads(text)), f"{number:032x}", parents)]
            swaps[entry.oid] = parents[0]
        refs |= {
            TASKS + name: parents[0],
            WORK + name: store.scratch_commit(tree, commit, checkpoint),
            f"refs/loop/evidence/{name}": files,
        }
        tip = commit
    packed = store.path / "packed-refs"
    rows = [line for line in packed.read_text().splitlines() if line[0] not in "#^"] if packed.exists() else []
    packed.write_text("".join(f"{row}\n" for row in [*rows, *(f"{oid} {ref}" for ref, oid in refs.items())]))
    project.git.run("reset", "-q", "--hard", tip)
    project.git.run("-c", "core.fsync=none", "gc", "-q")
    rebuild_notes(Project())
    project.git.run("gc", "-q")


def grow(repo, count):
    """Land `model` if need be, then add `count` tasks like it, packed as `git gc` leaves them."""
    if not repo.git("for-each-ref", "refs/loop/tasks/model"):
        repo.land("model")
    repo.run(sys.executable, __file__, count, timeout=1800)


if __name__ == "__main__":
    main(int(sys.argv[1]))
