"""Undoing landed work, by landing a checked revert of it."""

from gitloop.base.errors import Refused
from gitloop.base.text import listing, one_line
from gitloop.core.proof import repeats
from gitloop.core.task import Task
from gitloop.gate import ranges
from gitloop.gate.history import History
from gitloop.git.merges import commit_as_user, merge
from gitloop.landing import adopt
from gitloop.landing.commit import settle_earlier_tries
from gitloop.landing.forge_merges import carriers
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.review import decide
from gitloop.tasks import start


def undo(project: Project, name: str, *, override: str | None) -> Task:
    """Land a checked revert of a landed task, as a task of its own."""
    task = TaskLedger.named(project, name).load()
    store = project.store
    if task.state != "landed":
        hint = "git loop status --all" if task.state == "cancelled" else f"git loop cancel {name}"
        raise Refused(f"{name} is {task.state}, and only landed work can be undone", hint)
    # Work that was promoted from an integration branch is undone where it matters.
    default = project.policy.default_branch
    promoted = any(store.contains(project.branch_tip(default), landing.tip) for landing in task.landings)
    target = default if promoted else task.started.target
    wish = f"undo-{name[:59]}"
    goal = f'Revert "{one_line(task.started.goal, 60)}"\n\nThis undoes task {name}.'
    if not decide.delegate(project):
        project.consent.require()
    settle_earlier_tries(project, target, goal)
    tip = project.branch_tip(target)
    before, after = _as_landed(project, task, tip)
    reverted = merge(project, after, tip, before)
    if reverted.conflicts:
        hint = f'git loop start {wish} "Undo {name}, keeping what came after it" --run'
        raise Refused(f"later work builds on {name}, in {listing(reverted.conflicts)}", hint)
    if reverted.tree == store.tree(tip):
        raise Refused(f"{target} no longer has the change of {name}", "git loop status")
    ledger = TaskLedger(project, start.unused_name(project, wish))
    checkpoint = ranges.screened(project, tip, commit_as_user(project, reverted.tree, [tip], f"{goal}\n"))
    ledger.local.commit = True
    undoing = adopt.submit(project, start.TaskSpec(ledger.name, goal, target=target), checkpoint)
    # One that failed its checks is the user's to mend, and no later try may cancel it.
    ledger.local.commit = undoing.state != "verify-failed"
    # A revert takes the task's own tests away with it.
    adopt.accept_and_land(project, undoing, override=override, allow_test_changes=True)
    return ledger.load()


def _as_landed(project: Project, task: Task, tip: str) -> tuple[str, str]:
    """Return the commits before and after the task's landing. Part of its change may have been there already."""
    store = project.store
    history = History(project, strict=False)
    gone = Refused(f"{task.started.target} no longer has the change of {task.name}", "git loop status")
    own = next((landing.commits for landing in reversed(task.landings) if store.contains(tip, landing.tip)), None)
    if own == ():
        raise Refused(f"{task.started.target} already had all that {task.name} changes", "git loop status")
    # A task that was collected on a feature's branch has no acceptance to prove.
    commits = own or carriers(history, task, tip) or [oid for oid in task.rewritten if store.contains(tip, oid)]
    if not commits:
        raise gone
    after = commits[0]
    if after == task.commit:
        before = task.base
    else:
        parents = store.commit(after).parents
        before = parents[0] if len(parents) > 1 else store.commit(commits[-1]).parents[0]
    # Once it has been reverted, the same lines are another task's.
    paths = history.store.changes(store.tree(before), store.tree(after)).keys()
    later = (commit for commit in map(history.commit, history.between(tip, [after])) if commit.parents)
    if any(history.touched(commit) == paths and repeats(history, commit, after, before) for commit in later):
        raise gone
    return before, after
