"""What can be done with landed work: ship it, or undo it."""

from gitloop.base.errors import BadInput, Refused
from gitloop.base.programs import call
from gitloop.base.text import listing, one_line
from gitloop.checks import rooms
from gitloop.core.proof import repeats
from gitloop.core.records.task import Shipped
from gitloop.core.task import Task
from gitloop.gate import ranges
from gitloop.gate.history import History
from gitloop.gate.push import refusal
from gitloop.git import branches
from gitloop.git.merges import commit_as_user, merge
from gitloop.landing import adopt
from gitloop.landing.forge_merges import carriers
from gitloop.landing.promote import run_missing
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.review import decide
from gitloop.sandbox.jobs import shell
from gitloop.tasks import start


def ship(project: Project, branch: str | None, command: str | None) -> tuple[str, int]:
    """Run the ship command on a branch's tip, in a clean checkout of it. Returns the commit and the exit status."""
    line, branch = command or project.policy.ship, branch or project.policy.default_branch
    if not line:
        raise BadInput("policy has no ship command", "git loop policy set ship './deploy.sh'")
    start.require_no_secret(project, line, "command")
    tip, history = project.branch_tip(branch), History(project, strict=True)
    # The tip itself is always judged, even once a remote has it.
    known: list[str] = []
    for remote in branches.remote_tips(project):
        known += project.store.commit(tip).parents if project.store.contains(remote, tip) else [remote]
    judged = ranges.judge(history, tip, known)
    if judged.uncovered:
        raise refusal(history, branch, branch, judged)
    proofs = [*judged.proofs, *history.hinted(history.commit(tip))]
    if not proofs or not judged.checked:
        raise Refused(f"{tip[:7]}, the tip of {branch}, is not a landed and checked commit", "git loop land")
    if any(check.when for check in project.policy.checks.values()):
        # A push answers only for its own commits. A check that they do not bear on may be red from earlier ones.
        whole = ranges.judge(history, tip, ())
        run_missing(history, branch, tip, whole._replace(covers=judged.covers))
    for proof in {proof for proof in proofs if proof.override}:
        project.say(f"{proof.task} has an override: {proof.override}")
    ledger = TaskLedger(project, proofs[0].task)
    # Unconfined, since it is the owner's command and needs their credentials.
    with rooms.take(project, "shipping") as room:
        room.prepare(tip, "shipping")
        script = f"exec >&2; ( {project.policy.setup or ':'}\n) && ( {line}\n)"
        try:
            status = call(shell(script), cwd=room.path, env={"SHIP_SHA": tip}, attached=True).returncode
        finally:
            room.prepare(tip, "shipping")  # It may have left a credential, where checks could read it.
    ledger.append(Shipped(tip=tip, command=line, status=status))
    return tip, status


def undo(project: Project, name: str, *, override: str | None) -> Task:
    """Land a checked revert of a landed task, as a task of its own."""
    task, store = TaskLedger.named(project, name).load(), project.store
    if task.state != "landed":
        hint = "git loop status --all" if task.state == "cancelled" else f"git loop cancel {name}"
        raise Refused(f"{name} is {task.state}, and only landed work can be undone", hint)
    # Work that was promoted from an integration branch is undone where it matters.
    default = project.policy.default_branch
    promoted = any(store.contains(project.branch_tip(default), landing.tip) for landing in task.landings)
    target = default if promoted else task.started.target
    wish, goal = f"undo-{name[:59]}", f'Revert "{one_line(task.started.goal, 60)}"\n\nThis undoes task {name}.'
    if not decide.delegate(project):
        project.consent.require()
    adopt.settle_earlier_tries(project, wish, target, goal)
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
    ledger.mark("commit")
    undoing = adopt.submit(project, start.TaskSpec(ledger.name, goal, target=target), checkpoint)
    # One that failed its checks is the user's to mend, and no later try may cancel it.
    ledger.mark("commit", undoing.state != "verify-failed")
    # A revert takes the task's own tests away with it.
    adopt.accept_and_land(project, undoing, override=override, allow_test_changes=True)
    return ledger.load()


def _as_landed(project: Project, task: Task, tip: str) -> tuple[str, str]:
    """Return the commits before and after the task's landing. Part of its change may have been there already."""
    store, history = project.store, History(project, strict=False)
    gone = Refused(f"{task.started.target} no longer has the change of {task.name}", "git loop status")
    own = next((each.commits for each in reversed(task.landings) if store.contains(tip, each.tip)), None)
    if own == ():
        raise Refused(f"{task.started.target} already had all that {task.name} changes", "git loop status")
    # A task that was collected on a feature's branch has no acceptance to prove.
    run = own or carriers(history, task, tip) or [oid for oid in task.rewritten if store.contains(tip, oid)]
    if not run:
        raise gone
    after = run[0]
    if after == task.commit:
        before = task.base
    else:
        parents = store.commit(after).parents
        before = parents[0] if parents[1:] else store.commit(run[-1]).parents[0]
    # Once it has been reverted, the same lines are another task's.
    paths = history.store.changes(store.tree(before), store.tree(after)).keys()
    later = (each for each in map(history.commit, history.between(tip, [after])) if each.parents)
    if any(history.touched(each) == paths and repeats(history, each, after, before) for each in later):
        raise gone
    return before, after
