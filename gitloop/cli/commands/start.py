from pathlib import Path
from typing import Any

import click

from gitloop.base.errors import BadInput
from gitloop.base.text import is_name, required
from gitloop.cli import options, render
from gitloop.cli.base import Reply, confirm, define, opened, read_text
from gitloop.cli.options import AMOUNT, COUNT, given
from gitloop.core.records.task import Worker
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks.start import TaskSpec, start

_EXAMPLE = 'git loop start "What should be true when it is done"'


@define("start")
@click.argument("name", required=False, metavar="[NAME]")
@click.argument("goal", required=False, metavar="GOAL")
@options.scope
@options.check
@options.base
@click.option("--after", multiple=True, metavar="TASK", help="Build on this task's checkpoint, and land after it.")
@click.option("--from-here", is_flag=True, help="Move this checkout's uncommitted work into the task, and verify it.")
@options.workers
@click.option("--issue", type=COUNT, metavar="N", help="Take the brief, and if need be the goal, from this issue.")
@click.option("--brief", metavar="FILE", help="More for the worker and the auditor; see git loop brief.")
@click.option(
    "--attach",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file for the worker, such as a screenshot.",
)
@click.option("--plan", metavar="FILE", help="Go step by step through this plan, with an approval before each.")
@click.option("--require", multiple=True, metavar="PATH", help="A file that the checkpoint must have, filled in.")
@click.option("--kind", help="The kind of work, which picks the research skills that it must follow.")
@click.option("--profile", metavar="NAME", help="A set of research skills; see git loop skills list.")
@click.option("--skill", multiple=True, metavar="NAME", help="A skill that it must follow.")
@click.option("--max-rounds", type=COUNT, metavar="N", help="Rounds before it halts.")
@click.option("--round-timeout", type=AMOUNT, metavar="SECONDS", help="Time for one round.")
@click.option("--max-seconds", type=AMOUNT, metavar="SECONDS", help="Time for all rounds.")
@click.option("--max-tokens", type=COUNT, metavar="N", help="Tokens for all rounds.")
@click.option("--max-cost", type=AMOUNT, metavar="DOLLARS", help="Cost of all rounds, where the agent reports it.")
@options.allow_external
@options.no_sandbox
@click.option("--run", is_flag=True, help="Run the worker now.")
@click.option("--detach", is_flag=True, help="Run the worker now, in the background.")
def command(
    name: str | None, goal: str | None, run: bool, detach: bool, allow_external: bool, no_sandbox: bool, **rest: Any
) -> Reply:
    """Begin a task, with a branch and a worktree of its own.

    With no name, one is made from the goal. With no goal, your editor opens; `-` reads it from stdin.
    """
    project = opened(no_sandbox)
    if goal is None and name is not None and not is_name(name):
        name, goal = None, name
    if goal == "-":
        goal = read_text("-")
    elif goal is None and not (rest["issue"] or rest["plan"]) and confirm():
        goal = _from_editor(project)
    # A blank is refused, where an empty string would mean that no brief was given.
    brief = (read_text(rest["brief"]) or " ") if rest["brief"] else ""
    if rest["issue"]:
        from gitloop.landing.pull_requests import issue

        title, report = issue(project, rest["issue"])
        goal = goal or title
        brief = f"{brief}\n\n{report}"
    settings = given(model=rest["model"], complexity=rest["complexity"], network=rest["network"])
    workers = [Worker(agent=agent, **settings) for agent in rest["agents"]]
    workers += [Worker(command=line, **settings) for line in rest["commands"]]
    workers = workers or [Worker(**settings)]
    spec = TaskSpec(
        name or "",
        goal or "",
        brief=brief,
        attachments=rest["attach"],
        scope=rest["scope"],
        checks=rest["checks"],
        require=rest["require"],
        target=rest["base"],
        after=rest["after"],
        worker=workers[0],
        limits=given(
            rounds=rest["max_rounds"],
            round_timeout=rest["round_timeout"],
            seconds=rest["max_seconds"],
            tokens=rest["max_tokens"],
            cost=rest["max_cost"],
        ),
    )
    if name is None:
        from gitloop.tasks import naming

        if not rest["plan"]:
            required(spec.goal, "goal", _EXAMPLE)
        spec = spec._replace(name=naming.pick(project, spec))
    name = spec.name
    if rest["kind"] or rest["profile"] or rest["skill"]:
        from gitloop.research.links import choose

        spec = spec._replace(skills=choose(project, rest["kind"], rest["profile"], rest["skill"]))
    if len(workers) > 1 or (rest["tries"] or 1) > 1:
        from gitloop.tries.group import begin

        if rest["plan"] or rest["from_here"]:
            raise BadInput("several tries each begin from a commit, with no plan", "leave out --plan and --from-here")
        ledgers = begin(project, spec, workers, rest["tries"] or len(workers), will_run=run or detach)
        return _tries(project, name, ledgers, run=run, detach=detach, allow_external=allow_external)
    if rest["plan"] and rest["from_here"]:
        raise BadInput("a plan begins from a commit", "leave out --plan or --from-here")
    if rest["plan"]:
        from gitloop.cli import planning
        from gitloop.steps import plans
        from gitloop.tasks.preflight import Permission

        draft = plans.read(project, read_text(rest["plan"]), rest["plan"])
        ledger = plans.start_with(project, spec, draft)
        ledger.local.external = allow_external
        if run and planning.can_guide():
            planning.guide(project, name, Permission(allow_external, confirm()))
            return render.about(project, name, must_pass=True)._replace(lines=())
        return planning.about(project, name, must_pass=run or detach)
    if rest["from_here"]:
        from gitloop.tasks.from_here import start_from_here

        ledger = start_from_here(project, spec, will_run=run or detach)
    else:
        ledger = start(project, spec, will_run=run or detach)
    ledger.local.external = allow_external
    if run or detach:
        from gitloop.cli.driving import drive

        return drive(project, [name], allow_external=allow_external, detach=detach)
    if rest["from_here"]:
        from gitloop.cli.commands.verify import verified

        ledger.local.starting = False
        return verified(project, name)
    reply = render.about(project, name)
    by_hand = f"or edit there yourself, then: git loop verify {name}"
    return reply._replace(lines=[f"Worktree: {reply.data['worktree']}", *reply.lines, by_hand])


def _tries(
    project: Project, name: str, ledgers: list[TaskLedger], *, run: bool, detach: bool, allow_external: bool
) -> Reply:
    """Run the tries if that was asked for, and reply with a line for each. One that passes is enough."""
    from gitloop.cli.driving import drive
    from gitloop.tasks.preflight import NeedsApproval

    for ledger in ledgers:
        ledger.local.external = allow_external
    names = [ledger.name for ledger in ledgers]
    if run or detach:
        try:
            reply = drive(project, names, allow_external=allow_external, detach=detach)
        except NeedsApproval as error:
            error.hint = f"git loop run {' '.join(names)} {error.options}"
            raise
    else:
        reply = render.about_all(project, names, must_pass=False)
    tasks = reply.data["tasks"]
    then = f"git loop compare {name}"
    if detach:
        then = f"git loop wait {' '.join(names)}; {then}"
    elif not run:
        then = tasks[0]["next_command"].replace(f"run {names[0]}", f"run {' '.join(names)}")
    lines = [line for task in tasks for line in render.state_lines(task)]
    status = min(reply.status, *(render.exit_status([task]) for task in tasks))
    return reply._replace(lines=[*lines, [("next: ", "dim"), (then, "")]], status=status)


def _from_editor(project: Project) -> str:
    from gitloop.git.editor import edit_text

    project.trust  # noqa: B018 - outside a set-up repository, say that before anything is typed
    return edit_text(
        project, "", "Above, say what should be true when the task is done. Nothing starts no task.", _EXAMPLE
    )
