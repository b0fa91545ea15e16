"""What steps and stages share: the command policy, running their checks, and what one of them changed."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gitloop.base.errors import Refused
from gitloop.base.text import listing, one_line
from gitloop.checks import runner
from gitloop.checks.job_settings import JobSettings
from gitloop.core.checks import Check, applicable
from gitloop.core.next_step import SETTLED
from gitloop.core.records.task import CheckRun
from gitloop.core.steps import Mark
from gitloop.core.task import Task
from gitloop.core.test_results import count
from gitloop.git.merges import merge
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.project import Project
from gitloop.steps import command_policy
from gitloop.steps.verification import named
from gitloop.tasks.guards import require_unfinished


def denied(project: Project, lines: Iterable[str], unlocked: Sequence[str] = ()) -> dict[str, str]:
    """Return each line that the command policy denies and that is not unlocked, with the reason."""
    found = command_policy.objections(project.policy, lines).items()
    return {line: ruling.why for line, ruling in found if ruling.kind == "denied" and line not in unlocked}


def require_permitted(project: Project, task: Task) -> None:
    """Raise if the policy has come to deny one of the task's commands since its plan or graph was approved."""
    assert task.steps
    for line, why in denied(project, task.steps.commands, task.steps.unlocked).items():
        again = f"plan {task.name} --file FILE" if task.steps.kind == "plan" else f"stages run {task.name} FILE"
        raise Refused(f"policy now forbids `{one_line(line)}`: {why}", f"revise it: git loop {again}")


def approve_command(project: Project, task: Task) -> str:
    """Return the command that approves the task, with an `--unlock` for each denied command."""
    lines = denied(project, task.steps.commands) if task.steps and not task.steps.approved else {}
    words = ["git", "loop", "approve", task.name]
    for line in lines:
        words += ["--unlock", line]
    return shlex.join(words)


def flagged(project: Project, lines: Iterable[str], unlocked: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Describe each line that the command policy objects to."""
    found = command_policy.objections(project.policy, lines).items()
    return [
        {"command": line, "ruling": "unlocked" if line in unlocked else kind, "why": why} for line, (kind, why) in found
    ]


def named_checks(project: Project, task: Task | None, name: str) -> dict[str, str]:
    """Return the checks that `name` stands for, with their commands."""
    commands = {key: check.command for key, check in applicable(project.policy, [task] if task else [], None).items()}
    return {check: commands[check] for check in named(name, commands)}


def run(
    settings: JobSettings, task: Task, commit: str, names: Sequence[str], lines: Sequence[str], bundle: Bundle
) -> tuple[CheckRun | None, list[str], list[str]]:
    """Run named checks and shell lines in clean rooms. Return the run, the problems met, and what could not be run."""
    project = settings.project
    wanted: dict[str, Check] = {}
    not_run = []
    for name in names:
        found = named_checks(project, task, name)
        wanted |= {key: Check(command) for key, command in found.items()}
        if not found:
            not_run.append(f"{name}: this project has no such check")
    wanted |= {f"command:{number}": Check(line) for number, line in enumerate(lines, 1)}
    if not wanted:
        return None, [], not_run
    project.say(f"{task.name}: checking {commit[:7]}: {listing(one_line(check.command) for check in wanted.values())}")
    try:
        runs = runner.run_all(settings, commit, wanted)
    except runner.SetupFailed as error:
        return None, [runner.blame_change(settings, task.base, error, bundle)], not_run
    for key, ran in list(runs.items()):
        if ran.passed and ran.tests and not count(ran.tests).ran:
            not_run.append(f"{wanted[key].command}: it ran no test")
            del runs[key]
    check_run = runner.as_record(settings, commit, wanted, runs, bundle) if runs else None
    return check_run, [], not_run


def since(project: Project, mark: Mark, base: str, commit: str) -> tuple[str, list[str]]:
    """Return the tree that `mark` would be on `base`, and the files in which `commit` differs from it."""
    tree = merge(project, mark[0], base, mark[1]).tree
    return tree, list(project.store.changes(tree, project.store.tree(commit)))


def context(fields: dict[str, str]) -> Iterator[str]:
    """Yield each field of a plan's or a graph's context as a labelled paragraph."""
    for name, text in fields.items():
        gap = "\n" if "\n" in text or text.startswith("- ") else " "
        yield f"{name.replace('_', ' ').capitalize()}:{gap}{text}"


def require_steps(task: Task, kind: str) -> None:
    """Raise unless the task has, or can be given, steps of this kind: "plan" or "stages"."""
    name = task.name
    if task.steps is None and task.state in SETTLED:
        require_unfinished(task)
        raise Refused(f"{name} is {task.state} already", f"send it back first: git loop rework {name} REASON")
    if task.steps and task.steps.kind != kind:
        if kind == "plan":
            raise Refused(f"{name} goes through stages, so it takes no plan", f"git loop stages show {name}")
        raise Refused(f"{name} follows a plan, so it takes no stages", f"git loop plan {name}")
