"""Running a step's checks, and finding what it changed."""

import shutil
from collections.abc import Iterable
from typing import Any

from gitloop.base.errors import JobFailed
from gitloop.base.text import listing, one_line, tail
from gitloop.checks import runner
from gitloop.checks.job_settings import JobSettings
from gitloop.core.checks import Check, applicable
from gitloop.core.records.steps import Step, Verification
from gitloop.core.records.task import CheckRun
from gitloop.core.steps import Mark
from gitloop.core.task import Task
from gitloop.core.test_results import count
from gitloop.core.verdict import Run
from gitloop.git.merges import merge
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.project import Project
from gitloop.parsing.shell_syntax import Call, calls
from gitloop.steps.proposals import revise_command, steps_of
from gitloop.steps.verification import named

_NOT_FOUND = "exit 127"
_BUILT_IN = (".", ":", "cd", "eval", "exec", "exit", "export", "read", "set", "source", "trap", "unset", "wait")


def named_checks(project: Project, task: Task | None, name: str) -> dict[str, str]:
    """Return the checks that `name` stands for, with their commands."""
    commands = {key: check.command for key, check in applicable(project.policy, [task] if task else [], None).items()}
    return {check: commands[check] for check in named(name, commands)}


def described(project: Project, task: Task | None, verifications: Iterable[Verification]) -> list[dict[str, Any]]:
    """Describe each verification, with exactly what it will run."""

    def runs(verification: Verification) -> list[str]:
        if verification.kind == "named":
            return list(named_checks(project, task, verification.text).values())
        return [verification.text] if verification.kind == "command" else []

    return [verification.model_dump() | {"runs": runs(verification)} for verification in verifications]


def run(
    settings: JobSettings, task: Task, commit: str, step: Step, bundle: Bundle
) -> tuple[CheckRun | None, list[str], list[str]]:
    """Run a step's checks in clean rooms. Return the run, the problems met, and what could not be run."""
    settings = settings._replace(check_timeout=(step.mode == "checks" and step.timeout) or settings.check_timeout)
    project = settings.project
    wanted: dict[str, Check] = {}
    not_run = [f"for you to check: {text}" for text in step.verified_by("prose")]
    for name in (*step.named_checks, *step.verified_by("named")):
        found = named_checks(project, task, name)
        wanted |= {key: Check(command) for key, command in found.items()}
        if not found:
            not_run.append(f"{name}: this project has no such check")
    wanted |= {f"command:{number}": Check(line) for number, line in enumerate(step.check_lines, 1)}
    if not wanted:
        return None, [], not_run
    project.say(f"{task.name}: checking {commit[:7]}: {listing(one_line(check.command) for check in wanted.values())}")
    try:
        runs = runner.run_all(settings, commit, wanted)
    except runner.SetupFailed as error:
        return None, [runner.blame_change(settings, task.base, error, bundle)], not_run
    for key, ran in list(runs.items()):
        _require_found(task, wanted[key].command, ran)
        if ran.passed and ran.tests and not count(ran.tests).ran:
            not_run.append(f"{wanted[key].command}: it ran no test")
            del runs[key]
    check_run = runner.as_record(settings, commit, wanted, runs, bundle) if runs else None
    return check_run, [], not_run


def since(project: Project, mark: Mark, base: str, commit: str) -> tuple[str, list[str]]:
    """Return the tree that `mark` would be on `base`, and the files in which `commit` differs from it."""
    tree = merge(project, mark[0], base, mark[1]).tree
    return tree, list(project.store.changes(tree, project.store.tree(commit)))


def require_programs(settings: JobSettings, task: Task, writer: Step) -> None:
    """Raise, before a round is spent, if a check of the writer's work needs a program that is not installed."""
    steps = steps_of(task)
    checking = [step for step in steps.after(writer) if step.mode == "checks" and steps.goes_back_to(step) is writer]
    for line in (line for step in (writer, *checking) for line in step.check_lines):
        # Setup may install it, so only a run can tell.
        if _absent(line) and not task.feedback and task.commit == steps.marks[-1][1]:
            _require_found(
                task, line, runner.run_all(settings, task.commit, {"step": Check(line)}, again=False)["step"]
            )


def _absent(line: str) -> list[str]:
    """Return the line's programs that are not on PATH. One that is named by its path may be the step's to make."""
    names = (call.path for call in calls(line) if isinstance(call, Call))
    return [name for name in names if "/" not in name and name not in _BUILT_IN and not shutil.which(name)]


def _require_found(task: Task, line: str, ran: Run) -> None:
    if ran.outcome == _NOT_FOUND and (absent := [name for name in _absent(line) if name in ran.log]):
        hint = (
            f"install it, then: git loop run {task.name}\nor revise the step: {revise_command(task)}\n"
            f"or, if the worker is to provide it: git loop feedback {task.name} TEXT"
        )
        raise JobFailed(f"`{one_line(line)}` cannot run here: {absent[0]} is not installed", tail(ran.log, 8), hint)
