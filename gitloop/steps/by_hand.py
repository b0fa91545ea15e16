"""What a person can do to a plan's step: roll it back, or apply a patch of their own."""

from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import tail
from gitloop.core.next_step import next_command
from gitloop.core.records.steps import RolledBack
from gitloop.core.task import Task
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps.plans import plan_of
from gitloop.steps.proposals import steps_of
from gitloop.tasks.guards import require_approved, require_unfinished
from gitloop.worktrees import checkpoints
from gitloop.worktrees.worktree import Worktree


def roll_back(project: Project, name: str, *, dry_run: bool = False) -> str:
    """Undo the current step or, if it has not begun, the one before. Return a message that says what was done."""
    ledger = TaskLedger.named(project, name)
    if dry_run:
        # Even a look at the worktree may rewrite its index.
        task = ledger.load()
        step, (_, commit) = _way_back(task, task.commit)
        return f"Would roll back step {step}, to {commit[:7]}; or only the edits that were not yet verified, if any."
    with ledger.hold("rollback"):
        task = ledger.load()
        worktree = Worktree(project, name)
        require_unfinished(task)
        plan_of(task)
        proposal = steps_of(task).proposal
        assert proposal
        done = task.history[-1].entry.event
        # One that was cut short before the worktree moved is finished, and no further step is undone.
        if not (isinstance(done, RolledBack) and worktree.exists and worktree.local.placed != task.commit):
            discarded = checkpoints.take(worktree, task, by_agent=bool(task.agent)).commit
            step, (base, commit) = _way_back(task, discarded)
            done = RolledBack(base=base, commit=commit, proposal=proposal, step=step, discarded=discarded)
            ledger.append(done)
        worktree.move(done.commit)
    return f"Rolled back step {done.step}. What it had made is kept: git show {done.discarded[:12]}"


def _way_back(task: Task, work: str) -> tuple[int, tuple[str, str]]:
    """Return the step to undo, with the base and the commit at which it began. `work` is the commit as it now is."""
    require_unfinished(task)
    plan_of(task)
    steps = steps_of(task)
    has_begun = steps.standing or steps.failed or work != steps.marks[-1][1]
    step = len(steps.marks) if has_begun else len(steps.marks) - 1
    if step == 0:
        raise Refused(f"{task.name} has no step to roll back", next_command(task, task.state))
    return step, steps.marks[step - 1]


def apply_patch(project: Project, name: str, patch: bytes, *, dry_run: bool = False) -> None:
    """Apply a patch to the worktree, on top of what the current step has. It is then verified as any edit is."""
    ledger = TaskLedger.named(project, name)
    worktree = Worktree(project, name)

    def apply(*options: str) -> None:
        task = ledger.load()
        require_unfinished(task)
        plan_of(task)
        require_approved(task)
        if not dry_run:
            worktree.ensure(task.commit)
        done = worktree.git.call("apply", *options, stdin=patch, finish=True)
        # If the worktree has it already, as after a crash, it remains only to verify it.
        if done.returncode and worktree.git.call("apply", "--reverse", "--check", stdin=patch).returncode:
            hint = f"make it with git diff, or edit in {worktree.path} and then: git loop verify {name}"
            said = tail(done.stderr.decode(errors="replace"), 5)
            raise BadInput(f"the patch does not apply, so nothing was changed:\n{said}", hint)

    if dry_run:
        apply("--check")
    else:
        with ledger.hold("patch"):
            apply()
