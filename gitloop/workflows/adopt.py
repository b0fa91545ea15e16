"""A person's own commits, made into a task."""

import tempfile
from pathlib import Path

from gitloop.model.errors import BadInput, LoopError, Refused
from gitloop.model.records import Cancelled
from gitloop.model.task import Task
from gitloop.model.text import one_line, required, slug, tail
from gitloop.process.programs import call
from gitloop.repo import branches, hooks
from gitloop.repo.checkpoints import Checkpoint
from gitloop.repo.merges import commit_as_user
from gitloop.repo.project import Project
from gitloop.repo.tasks import TaskLedger
from gitloop.repo.worktrees import PREFIX
from gitloop.workflows import decide, land, ranges, start, verify
from gitloop.workflows.start import Order


def adopt(project: Project, order: Order, revision: str = "HEAD") -> Task:
    tip = ranges.resolve(project, revision)
    branch = branches.checked_out(project.here.gitdir) if revision == "HEAD" else revision
    branch = branch if project.store.ref(f"refs/heads/{branch}") == tip else None
    protected = branch if branch and project.policy.protects(branch) else None
    target = order.target or protected or project.policy.default_branch
    checkpoint = ranges.own_commits(project, tip, target)
    goal = order.goal or one_line(project.store.commit(tip).message, 200) or f"Adopt {tip[:7]}"
    follows = branch if branch != target and not protected else None
    return submit(project, order._replace(goal=goal, target=target), checkpoint, follows)


def submit(project: Project, order: Order, checkpoint: Checkpoint, follows: str | None = None) -> Task:
    """Make a task whose first checkpoint is these commits, as they are, and verify it."""
    ledger, task = start.record(project, order, base=checkpoint.base, follows=follows)
    with ledger.hold("verify"):
        task = verify.judge(ledger, task, checkpoint, adopted=True)
    ledger.mark("starting", False)
    return task


def accept_and_land(project: Project, task: Task, *, override: str | None, allow_test_changes: bool) -> str:
    """Returns the landed commit."""
    decide.accept(project, task.name, commit=task.commit, override=override, allow_test_changes=allow_test_changes)
    outcome = land.land(project, [task.name])
    for error in outcome.refused.values():
        raise error
    return outcome.landed[task.name]


def commit(project: Project, message: str, *, everything: bool, override: str | None, allow_test_changes: bool) -> Task:
    """`git commit` for a protected branch. If it is refused, the branch, the index and the files are as they were."""
    here, store = project.here, project.store
    branch = branches.checked_out(here.gitdir)
    project.trust  # noqa: B018 - outside a set-up repository, say that instead
    if here.checkout is None or branch is None:
        raise BadInput("you are not on a branch", f"git switch {project.policy.default_branch}")
    if here.gitdir.name.startswith(PREFIX) and branch.startswith("loop/"):
        raise BadInput("this is a task's worktree", f"git loop verify {branch.removeprefix('loop/')}")
    message = required(message, "message", 'git loop commit -m "What this changes"')
    project.identity()
    if everything:
        here.run("add", "--update", finish=True)
    head, tree = project.branch_tip(branch), here.run("write-tree", finish=True).strip()
    merging = branches.read_line(here.gitdir / "MERGE_HEAD").split()
    if tree == store.tree(head) and not merging:
        raise BadInput("nothing is staged", "git add FILE, or use: git loop commit -a -m MESSAGE")
    made = commit_as_user(project, tree, [head, *merging], _through_hook(project, message))
    order = Order(start.unused_name(project, slug(one_line(message)) or "commit"), message, target=branch)
    task = submit(project, order, ranges.screened(project, head, made))
    ledger = TaskLedger(project, task.name)
    # Whoever stages their own change to a test means it. An agent in the user's shell must say so.
    allow_test_changes = allow_test_changes or decide.origin() != "agent"
    try:
        if task.checked and task.checked.failed and override is None:
            logs = "\n".join(
                tail(ledger.evidence.text(task.checked.evidence, each.log), 20) for each in task.checked.failed
            )
            hint = "fix it and commit again; an owner who cannot wait adds: --override REASON"
            raise Refused(f"nothing was committed: {task.reason}\n{logs}", hint)
        accept_and_land(project, task, override=override, allow_test_changes=allow_test_changes)
    except LoopError:
        if ledger.load().state == "verify-failed":
            ledger.append(Cancelled(reason="the commit was refused"))
        raise
    return ledger.load()


def _through_hook(project: Project, message: str) -> str:
    hook = hooks.users_hook(project, "commit-msg")
    if hook is None:
        return message + "\n"
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "COMMIT_EDITMSG")
        draft.write_text(message + "\n", "utf-8")
        done = call(["sh", "-c", '"$@"', "sh", hook, draft], cwd=project.here.checkout)
        if done.returncode:
            said = (done.stdout + done.stderr).decode(errors="replace").strip()
            raise Refused(f"the commit-msg hook refused the message: {said}", "git loop commit -m ANOTHER")
        return draft.read_text("utf-8", "replace")
