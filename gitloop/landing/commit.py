"""`git commit` for a protected branch: the commit becomes a task, which is checked, accepted and landed."""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from gitloop.base.consent import HAND_OVER, shell_agent
from gitloop.base.errors import BadInput, LoopError, Refused
from gitloop.base.files import replace
from gitloop.base.programs import call
from gitloop.base.text import listing, one_line, required, slug, tail
from gitloop.core import tested
from gitloop.core.records.task import Cancelled
from gitloop.core.task import FINISHED, Task
from gitloop.gate import ranges
from gitloop.gate.history import History
from gitloop.git import branches, checkouts, drafts, hooks
from gitloop.git.merges import commit_as_user
from gitloop.git.program import nul_separated
from gitloop.git.repository import PREFIX
from gitloop.landing import adopt, land, rewrites
from gitloop.landing.merge_queue import Member
from gitloop.ledger import remotes
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.review import decide
from gitloop.tasks import start
from gitloop.tasks.start import TaskSpec


class Request(NamedTuple):
    # Options for `git commit`, other than the three below.
    options: Sequence[str]
    paths: Sequence[str]
    everything: bool
    amend: bool
    override: str | None
    allow_test_changes: bool


def commit(project: Project, request: Request) -> Task | None:
    """Make the commit, and return its task. A commit that was only reworded needs none.

    If it is refused, the branch has not moved and the change is staged.
    """
    here = project.here
    branch = _branch(project)
    if request.override is not None:
        hint = 'git loop commit -m MESSAGE --override "Why it cannot wait"'
        required(request.override, "reason for the override", hint)
    project.identity()
    if not decide.delegate(project):
        project.consent.require(HAND_OVER)
    settle_earlier_tries(project, branch)
    head = project.branch_tip(branch)
    parents = _parents_to_amend(project, head) if request.amend else [head, *checkouts.merge_heads(here)]
    draft = _draft(project, request, head, is_merge=len(parents) > 1)
    try:
        task = _land(project, request, branch, head, parents, draft)
    except (LoopError, KeyboardInterrupt):
        if draft.edited:
            kept = here.gitdir / "LOOP_MESSAGE"
            replace(kept, draft.message.encode(errors="surrogateescape"))
            project.say(f"to use your message again, add: -F {shlex.quote(str(kept))}")
        raise
    # As `git commit` does, or git would go on believing that a cherry-pick or a squash is under way.
    for name in ("CHERRY_PICK_HEAD", "REVERT_HEAD", "SQUASH_MSG", "MERGE_MSG"):
        (here.gitdir / name).unlink(missing_ok=True)
    hook = hooks.users_hook(project, "post-commit")
    if hook and project.branch_tip(branch) != head:
        call(["sh", "-c", '"$0" >&2', hook], cwd=here.checkout, attached=True)
    return task


def _branch(project: Project) -> str:
    here = project.here
    branch = checkouts.checked_out(here.gitdir)
    if here.checkout is None or branch is None:
        raise BadInput("you are not on a branch", shlex.join(["git", "switch", project.policy.default_branch]))
    if here.gitdir.name.startswith(PREFIX) and branch.startswith("loop/"):
        raise BadInput("this is a task's worktree", f"git loop verify {branch.removeprefix('loop/')}")
    return branch


def _parents_to_amend(project: Project, head: str) -> list[str]:
    store = project.store
    for ref, tip in store.refs("refs/remotes/").items():
        if store.contains(tip, head):
            remote = ref.removeprefix("refs/remotes/")
            raise Refused(f"{remote} already has {head[:7]}", "make a new commit: git loop commit -m MESSAGE")
    parents = store.commit(head).parents
    if not parents or project.policy.landing != "merge":
        why = "work lands here by pull request" if parents else "it is the first commit"
        raise Refused(f"{head[:7]} cannot be amended, since {why}", "make a new commit: git loop commit -m MESSAGE")
    return list(parents)


def _draft(project: Project, request: Request, head: str, *, is_merge: bool) -> drafts.Draft:
    """Have git prepare the commit, and leave its change staged."""
    here, store = project.here, project.store
    if request.everything:
        here.run("add", "--update", finish=True)
    elif conflicts := here.items("diff-files", "-z", "--name-only", "--diff-filter=U"):
        raise BadInput(f"there are conflicts in {listing(conflicts)}", "resolve them, then: git add FILE")
    needs_staged = not (request.paths or request.amend or is_merge)
    if needs_staged and here.run("write-tree", finish=True).strip() == store.tree(head):
        raise BadInput("nothing is staged", "git add FILE, or use: git loop commit -a -m MESSAGE")
    options = [*request.options, "--amend"] if request.amend else request.options
    draft = drafts.prepare(project, [*options, "--", *request.paths], despite_hook=request.override is not None)
    required(draft.message, "message", 'git loop commit -m "What this changes"')
    if request.paths and (changed := list(store.changes(store.tree(head), draft.tree))):
        named = ("--pathspec-from-file=-", "--pathspec-file-nul")
        here.run("reset", "--quiet", draft.tree, *named, stdin=nul_separated(changed), finish=True)
    return draft


def _land(
    project: Project, request: Request, branch: str, head: str, parents: list[str], draft: drafts.Draft
) -> Task | None:
    is_reworded = request.amend and draft.tree == project.store.tree(head)
    # Another change is another task's.
    message = draft.message if is_reworded else re.sub(r"(?m)^Loop-(Task|Override): .*\n", "", draft.message)
    message = required(message, "message", 'git loop commit -m "What this changes"')
    made = commit_as_user(project, draft.tree, parents, f"{message}\n", draft.author)
    base, destination = head, None
    if request.amend:
        base = _base_to_amend(project, head)
        destination = _Amending(head, base)
    checkpoint = ranges.screened(project, base, made)
    if is_reworded and not ranges.judge(History(project, strict=True), made, [base]).uncovered:
        if not branches.move(project, branch, head, made):
            raise Refused(f"{branch} moved meanwhile", "git loop commit --amend")
        rewrites.follow(project, [made])
        return None

    settle_earlier_tries(project, branch, message)
    wish = slug(one_line(project.redactor.text(message))) or "commit"
    ledger = TaskLedger(project, start.unused_name(project, wish))
    ledger.local.commit = True
    try:
        task = adopt.submit(project, TaskSpec(ledger.name, message, target=branch), checkpoint)
        _require_passed(ledger, task, request.override)
        # Whoever stages their own change to a test means it. An agent in the user's shell must say so.
        lacks_tests = task.checked and tested.shortfall(project.policy, task.checked.pieces)
        allowed = request.allow_test_changes or not (shell_agent() or lacks_tests)
        for doubt in task.checked.test_changes if task.checked and allowed else ():
            project.say(f"{task.name}: accepted in spite of this: {doubt}")
        decide.accept(project, task.name, commit=task.commit, override=request.override, allow_test_changes=allowed)
        if refusal := land.land(project, [task.name], destination).refused.get(task.name):
            raise refusal
    except (LoopError, KeyboardInterrupt):
        # The next try makes a task of its own. Only one that waits for a decision or a landing is worth keeping,
        # and no later landing would amend.
        left = ledger.load() if ledger.exists else None
        is_failed = left and left.state in ("open", "verify-failed") and not left.acceptances
        if left and (is_failed or (request.amend and project.branch_tip(branch) != made)):
            ledger.append(Cancelled(reason="the commit was refused"))
        raise
    return ledger.load()


def _base_to_amend(project: Project, head: str) -> str:
    """Return the commit below `head` and all that was accepted together with it, which is covered only as a whole."""
    covers = ranges.judge(History(project, strict=True), head, remotes.remote_tips(project)).covers
    cover = covers.get(head)
    base = project.store.commit(head).parents[0]
    while cover and cover.proof and (below := covers.get(base)) and below.proof == cover.proof:
        base = project.store.commit(base).parents[0]
    return base


class _Amending(land.Local):
    """A landing's destination: the branch, without the commits from `base` to `head`."""

    def __init__(self, head: str, base: str) -> None:
        self._head, self._base = head, base

    def tip(self, project: Project, target: str) -> str:
        if project.branch_tip(target) != self._head:
            raise Refused(f"{target} moved while the checks ran", "git loop commit -m MESSAGE")
        return self._base

    def require_movable(self, project: Project, target: str, old: str, new: str) -> None:
        super().require_movable(project, target, self._head, new)

    def deliver(self, project: Project, target: str, old: str, new: str, members: Sequence[Member]) -> bool:
        return super().deliver(project, target, self._head, new, members)


def settle_earlier_tries(project: Project, branch: str, message: str | None = None) -> None:
    """Finish the tasks that this command left when it was cut short, and cancel any that `message` makes again."""
    for mark in (project.local / "run").glob("*/commit"):
        ledger = TaskLedger(project, mark.parent.name)
        if ledger.run.is_busy:
            continue
        task = ledger.load() if ledger.exists and not ledger.read().bad else None
        if task is None or task.state in FINISHED:
            mark.unlink(missing_ok=True)
        elif task.started.target == branch:
            is_repeated = message is not None and task.started.goal == project.redactor.text(message)
            if any(project.store.contains(project.branch_tip(branch), landing.tip) for landing in task.landings):
                land.land(project, [task.name])
            elif is_repeated and project.policy.landing == "merge":  # Or it may be in a pull request.
                with ledger.hold("cancel"):
                    ledger.append(Cancelled(reason="the commit was made again"))


def _require_passed(ledger: TaskLedger, task: Task, override: str | None) -> None:
    checked = task.checked
    if checked and checked.problems:
        raise Refused(f"nothing was committed: {task.reason}", "fix it, then: git loop commit -a -m MESSAGE")
    if checked and checked.failed and override is None:
        logs = "\n".join(tail(ledger.evidence.text(checked.evidence, result.log), 20) for result in checked.failed)
        hint = "fix it and commit again; or, as an owner who cannot wait: git loop commit -m MESSAGE --override REASON"
        raise Refused(f"nothing was committed: {task.reason}\n{logs}", hint)
