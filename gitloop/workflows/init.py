"""Setting a repository up."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gitloop.model.errors import BadInput, Untrusted
from gitloop.process import locks
from gitloop.repo import branches, hooks, notes, policies
from gitloop.repo.project import Project
from gitloop.trust import keys
from gitloop.workflows import policy as policy_file
from gitloop.workflows.start import require_no_secret


class Wishes(NamedTuple):
    checks: Sequence[str] = ()
    setup: str | None = None
    protect: Sequence[str] = ()
    trust: str | None = None
    key: Path | None = None


def init(project: Project, wishes: Wishes, tool: Path) -> bool:
    """Returns whether a new ledger was begun. Run again, it mends the hooks and applies only what is asked for."""
    person = re.sub(r"[\s\",*?!]", "_", project.identity())
    for line in filter(None, (*wishes.checks, wishes.setup)):
        require_no_secret(project, line, "command")
    if new := not project.initialised:
        if wishes.trust:
            raise Untrusted(f"this repository has no ledger with the root {wishes.trust}", "git loop init")
        text = policy_file.draft(project, _default_branch(project), wishes.checks, wishes.setup, wishes.protect)
    else:
        project.pin(wishes.trust)
    if wishes.key:
        keys.of_user(wishes.key).sign(b"Can this key sign?", "git-loop-test")
    keys.create("machine")
    if not wishes.key and not project.setting("loop.personalkey"):
        keys.create("personal")

    with locks.hold(project.local / "init.lock"):
        if new and not project.initialised:
            _use_key(project, wishes.key)
            _begin(
                project, policy_file.with_keys(text, person, project.machine.public, project.personal.public), person
            )
        else:
            policy_file.amend(
                project,
                wishes.checks,
                wishes.setup,
                wishes.protect,
                keys.of_user(wishes.key).public if wishes.key else None,
            )
            _use_key(project, wishes.key)
        project.remember("root", project.trust.root)
        project.see(policies.REF, project.trust.tip)
        if not project.recall("clone"):
            project.remember("clone", os.urandom(8).hex())
        if not notes.is_ours(project, project.store.ref(notes.REF)) or not project.store.ref(notes.ALIAS):
            notes.rebuild(project)
        hooks.install(project, tool)
    return new


def _use_key(project: Project, key: Path | None) -> None:
    if key:
        project.configure("loop.personalKey", str(key.absolute()))
        project.__dict__.pop("personal", None)


def _begin(project: Project, text: str, person: str) -> None:
    store, policy = project.store, policy_file.parsed(text)
    remote = [tip for ref, tip in store.refs("refs/remotes/").items() if policy.protects(ref.split("/", 3)[-1])]
    tips = [*store.refs("refs/heads/", "refs/tags/").values(), *remote]
    # The id makes two ledgers begun in the same second, on the same history, differ.
    files = {
        policies.POLICY: text,
        policies.BASELINE: policies.lines(filter(None, map(store.peel, tips))),
        "id": os.urandom(16).hex() + "\n",
    }
    store.swap(policies.REF, None, policies.commit(store, project.personal, person, (), files, "Root of trust"))


def _default_branch(project: Project) -> str:
    store = project.store
    local = [ref.removeprefix("refs/heads/") for ref in store.refs("refs/heads/")]
    current = branches.checked_out(project.git.gitdir)
    if not local:
        raise BadInput("this repository has no commit yet", 'git commit --allow-empty -m "Begin", then: git loop init')
    heads = sorted(store.path.glob("refs/remotes/*/HEAD"), key=lambda head: head.parent.name != "origin")
    remote = [
        branches.read_line(head).removeprefix(f"ref: refs/remotes/{head.parent.name}/")
        for head in heads
        if branches.read_line(head).startswith("ref:")
    ]
    usual = [
        name for name in (project.setting("init.defaultbranch"), "main", "master", "trunk", "develop") if name in local
    ]
    if remote or usual:
        return str((remote or usual)[0])
    # Nothing names one, so take the branch that the repository was born on.
    born = [
        name
        for name in local
        if "commit (initial)" in branches.read_line(store.path / "logs/refs/heads" / name).partition("\n")[0]
    ]
    return born[0] if born else current if current in local else local[0]
