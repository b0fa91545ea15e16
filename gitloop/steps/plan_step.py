"""One step of a plan: what its worker is told, its verification, its rollback, and a person's own patch."""

from collections.abc import Iterator, Sequence
from string import Template

from gitloop.base.errors import BadInput, Refused
from gitloop.base.places import shipped
from gitloop.base.text import counted, listing, printable, tail
from gitloop.checks.job_settings import JobSettings
from gitloop.core.next_step import next_command
from gitloop.core.plan import Plan
from gitloop.core.records.plan import RolledBack, StepChecked
from gitloop.core.task import Task
from gitloop.git.diffs import diff
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import step_checks
from gitloop.steps.step_checks import require_steps
from gitloop.tasks.guards import require_approved, require_unfinished
from gitloop.worktrees import checkpoints
from gitloop.worktrees.checkpoints import Checkpoint
from gitloop.worktrees.worktree import Worktree

# How much of a step's diff the driver prints.
SHOWN_LINES = 200

_shown_here: dict[str, str] = {}


def plan_of(task: Task) -> Plan:
    require_steps(task, "plan")
    if not isinstance(task.steps, Plan) or task.steps.proposed is None:
        raise Refused(f"{task.name} has no plan", f"git loop plan {task.name}")
    return task.steps


def sections(task: Task) -> Iterator[tuple[str, str]]:
    """Yield the sections of the worker's prompt: the plan, and the step of this round."""
    plan = plan_of(task)
    assert plan.proposed
    marks = ["done"] * (plan.number - 1) + ["now"] + ["later"] * len(plan.steps)
    outline = "\n".join(f"- [{mark}] {step.id}: {step.action}" for mark, step in zip(marks, plan.steps, strict=False))
    yield "The approved plan", "\n\n".join([*step_checks.context(plan.proposed.context), outline])
    told = Template(shipped("templates/step.md").read_text()).substitute(
        action=plan.step.action,
        expected=plan.step.expected or "what the step says",
        verification="; ".join(verification.text for verification in plan.verification) or "a person reads the diff",
        files=counted(plan.proposed.max_files, "file"),
    )
    yield f"This round: {plan.label}", told


def judge(
    ledger: TaskLedger,
    task: Task,
    settings: JobSettings,
    checkpoint: Checkpoint,
    problems: list[str],
    delivered: Sequence[str],
) -> Task:
    """Check the current step's work, and record the result. `problems` are those of the task's whole change."""
    project = ledger.project
    plan = plan_of(task)
    base, commit = checkpoint.base, checkpoint.commit
    assert plan.proposed and plan.proposal
    before, files = step_checks.since(project, plan.marks[-1], base, commit)
    # A conflict is no choice of the worker's, and may be in any number of files.
    chosen = [path for path in files if printable(path) not in task.conflicts]
    most = plan.proposed.max_files
    if len(chosen) > most:
        problems = [*problems, f"it changed {len(chosen)} files ({listing(chosen)}), and a step may change {most}"]
    bundle = Bundle(project, f"step-{plan.number}")
    patch = diff(project, before, commit)
    bundle.add("diff.patch", patch or "no change\n")

    def asked(kind: str) -> list[str]:
        return [verification.text for verification in plan.verification if verification.kind == kind]

    check_run = None
    not_run: list[str] = []
    if not problems:
        check_run, problems, not_run = step_checks.run(settings, task, commit, asked("named"), asked("command"), bundle)
    checked = StepChecked(
        base=base,
        commit=commit,
        proposal=plan.proposal,
        step=plan.number,
        files=tuple(map(printable, files)),
        problems=tuple(map(printable, problems)),
        trial=check_run,
        not_run=(*not_run, *(f"for you to check: {text}" for text in asked("prose"))),
        delivered=tuple(delivered),
    )
    task = ledger.append(checked, bundle)
    if task.state == "awaiting-approval":
        _show(project, task, checked, patch)
    return task


def _show(project: Project, task: Task, checked: StepChecked, patch: str) -> None:
    lines = project.redactor.text(patch).splitlines()
    if len(lines) > SHOWN_LINES:
        lines[SHOWN_LINES:] = [f"[{len(lines) - SHOWN_LINES:,} more lines: git loop plan {task.name}]"]
    project.say("\n".join([*lines, *(f"{task.name}: not run: {skipped}" for skipped in checked.not_run)]).strip())
    note_shown(project, task)


def note_shown(project: Project, task: Task) -> None:
    """Remember what the user was shown, so that `approve` signs that and nothing newer, such as what a sync brings."""
    assert task.steps
    offer = f"{task.steps.proposal} {task.commit}"
    _shown_here[task.id] = offer
    LocalState(project, task.name).offer = offer


def last_shown(project: Project, task: Task) -> str | None:
    """Return what `note_shown` last noted. This process comes first: another terminal may have shown more since."""
    return _shown_here.get(task.id) or LocalState(project, task.name).offer


def step_diff(project: Project, task: Task) -> str:
    before, _ = step_checks.since(project, plan_of(task).marks[-1], task.base, task.commit)
    return project.redactor.text(diff(project, before, task.commit))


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
        proposal = plan_of(task).proposal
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
    plan = plan_of(task)
    step = plan.number if plan.tried or work != plan.marks[-1][1] else plan.number - 1
    if step == 0:
        raise Refused(f"{task.name} has no step to roll back", next_command(task, task.state))
    return step, plan.marks[step - 1]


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
