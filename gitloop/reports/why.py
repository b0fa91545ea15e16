"""Where a line came from. No answer is better than one that credits the wrong task."""

import os
import shlex
import tempfile
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import one_line
from gitloop.core.gate import Judgement
from gitloop.core.proof import Cover, covers
from gitloop.core.task import Task
from gitloop.gate.history import History
from gitloop.gate.push import require_not_shallow
from gitloop.gate.ranges import resolve
from gitloop.ledger.note_text import checks_on
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import collected


def why(project: Project, place: str) -> dict[str, Any]:
    """Return the commit, task, worker, checks and auditors behind `place`, which is FILE:LINE."""
    path, _, line = place.rpartition(":")
    if not path or not line.isdecimal() or project.here.checkout is None:
        raise BadInput(f"{one_line(place)} is not FILE:LINE in a checkout", "git loop why src/app.py:12")
    blamed = _blame(project, path, line)
    oid = blamed[:40].decode()
    history = History(project, strict=False)
    if not project.store.has(oid):
        return {"commit": None, "task": None, "summary": "that line is not committed yet"}
    if b"\nboundary\n" in blamed:
        return {"commit": None, "task": None, "summary": "that line is older than git loop init"}
    judged = Judgement(covers(history, [oid], frozenset()))
    if judged.uncovered:
        # One of a range of commits is covered only together with those after it.
        later = history.between(resolve(project, "HEAD"), history.commit(oid).parents)
        judged.covers[oid] = covers(history, later, frozenset()).get(oid)
    # git gives the commit at a shallow clone's edge every line that is older.
    require_not_shallow(history, one_line(place), judged)
    proof = (judged.covers[oid] or Cover("merge")).proof
    facts = {"commit": oid, "task": None, "summary": one_line(history.commit(oid).message)}
    if proof is None:
        return facts
    task = TaskLedger(project, proof.task).load()
    members = collected.collected(project, task.name, task.base, task.commit)
    member = members.get(_before_landing(project, task, oid, path, line)) if members else None
    writer = member or task
    return facts | {
        "task": task.name,
        "goal": task.started.goal,
        "feature_task": member and member.name,
        "agent": writer.agent or (task.by_hand and task.started.starter_agent) or None,
        # With no agent either, the worker is not known in this clone.
        "by_hand": not writer.agent and (members is not None or task.by_hand),
        "model": writer.last_round and writer.last_round.model,
        "checks": checks_on(task, history.commit(oid).tree),
        "verified_by": task.verifier and task.verifier.name,
        "accepted_by": proof.accepted_by,
        "agent_decided": proof.agent_decided,
        "override": task.override,
    }


def _blame(project: Project, path: str, line: str) -> bytes:
    # No task is older than `init`, so git need not look further back. A command line holds only so many tips.
    older = [f"^{oid}" for oid in sorted(project.trust.baseline)[:500] if project.store.has(oid)]
    arguments = _line_arguments(path, line)
    blamed = _git_blame(project, *older, *arguments)
    file = Path(arguments[-1])
    blame_command = shlex.join(["git", "blame", *arguments[1:-1], path])
    if blamed.returncode:
        tracked = not project.here.call("ls-files", "--error-unmatch", "--", str(file)).returncode
        said = blamed.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise BadInput(said, blame_command if tracked and not file.is_dir() else "git ls-files")
    if file.is_file():
        ours = file.read_bytes().split(b"\n")[int(line) - 1 :][:1]
        theirs = blamed.stdout.partition(b"\n\t")[2]
        if b"".join(ours).rstrip() != theirs.rstrip():
            raise Refused(f"git reads {one_line(path)} through a filter, and has another line {line}", blame_command)
    return blamed.stdout


def _git_blame(project: Project, *arguments: str) -> CompletedProcess[bytes]:
    """Run `git blame` without blame.ignoreRevsFile and grafts, which give one commit's lines to another."""
    absent = {"GIT_GRAFT_FILE": str(project.local / "no-grafts")}
    return project.here.call("blame", "--porcelain", "--root", "--no-ignore-revs-file", *arguments, env=absent)


def _line_arguments(path: str, line: str) -> list[str]:
    """Return the arguments that blame a line as a reader sees it.

    That is through any link, and from HEAD if the checkout leaves the file out.
    """
    revision = [] if os.path.exists(path) else ["HEAD"]
    return [f"-L{line},{line}", *revision, "--", os.path.realpath(path)]


def _before_landing(project: Project, task: Task, landed: str, path: str, line: str) -> str:
    """Return the commit of the task's own history that made the line.

    It is found by blaming as if `landed` had been made on top of the task's checkpoint.
    """
    with tempfile.TemporaryDirectory() as scratch:
        grafts = Path(scratch, "grafts")
        grafts.write_bytes(f"{landed} {task.commit}\n".encode())
        blamed = _git_blame(project, "-S", str(grafts), f"^{task.base}", *_line_arguments(path, line))
    return blamed.stdout[:40].decode()
