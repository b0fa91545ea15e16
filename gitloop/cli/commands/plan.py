from typing import BinaryIO

import click

from gitloop.base.errors import BadInput
from gitloop.cli import options, planning, render
from gitloop.cli.base import Reply, confirm, define, opened, read_text
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import by_hand, plans
from gitloop.tasks.preflight import Permission


@define("plan")
@click.argument("name", default="", metavar="NAME")
@click.option("--file", metavar="FILE", help="Take the plan, or its revision, from this file.")
@click.option("--revise", metavar="REASON", help="Have the agent revise the plan.")
@click.option("--max-files", type=options.COUNT, metavar="N", help="Revise how many files a step may change.")
@click.option("--max-retries", type=click.IntRange(0), metavar="N", help="Revise how often a step is tried again.")
@click.option("--review", is_flag=True, help="Ask a read-only agent's opinion of the plan, or of its step.")
@click.option("--rollback", is_flag=True, help="Undo the current step or, if it has not begun, the one before.")
@click.option(
    "--apply", type=click.File("rb"), metavar="PATCH", help="Apply your own patch to the step, and verify it."
)
@click.option("--dry-run", is_flag=True, help="Say what it would do, and write nothing. With --file, NAME is optional.")
@options.together(options.allow_external, options.network, options.no_sandbox)
def command(
    name: str,
    file: str | None,
    revise: str | None,
    review: bool,
    rollback: bool,
    apply: BinaryIO | None,
    dry_run: bool,
    allow_external: bool,
    network: bool,
    no_sandbox: bool,
    **limits: int | None,
) -> Reply:
    """Show a task's plan, or have a read-only agent draft one.

    A task with a plan does one step for each approval. On a terminal, this command takes you through them.
    """
    project = opened(no_sandbox)
    changes = options.given(**limits)
    actions = [action for action in (file, revise is not None, review, rollback, apply) if action]
    if len(actions) > 1 or (changes and (review or rollback or apply)):
        raise BadInput("these options do different things, so give one at a time", "git loop plan -h")
    if not name and not (file and dry_run):
        raise BadInput("name the task", "git loop plan NAME")
    if rollback:
        done = by_hand.roll_back(project, name, dry_run=dry_run)
        return render.about(project, name, done)
    if apply and dry_run:
        by_hand.apply_patch(project, name, apply.read(), dry_run=True)
        return render.about(project, name, "The patch applies.")
    if apply:
        return planning.patched(project, name, apply.read())

    draft = plans.read(project, read_text(file), file) if file else None
    drafting = not file and (revise is not None or plans.wants_draft(TaskLedger.named(project, name).load()))
    if changes and not drafting:
        draft = plans.with_limits(project, name, draft, changes)
    if dry_run:
        return _dry_run(project, name, draft, drafting, revise or "")
    permission = Permission(allow_external, confirm())
    if network:
        plans.allow_network(project, name)
    if review:
        opinion = plans.review(project, name, permission, planning.as_text)
        reply = render.about(project, name, opinion)
        return reply.with_data({"review": opinion})
    if draft:
        plans.propose(project, name, draft)
    elif drafting:
        plans.draft(project, name, permission, revise, changes)
    if planning.can_guide():
        planning.guide(project, name, permission)
        return Reply({})
    return planning.about(project, name)


def _dry_run(project: Project, name: str, draft: plans.PlanDraft | None, drafting: bool, reason: str) -> Reply:
    ledger = TaskLedger.named(project, name) if name else None
    task = ledger.load() if ledger else None
    if draft:
        plan = plans.outline(project, draft.proposed, task)
        return planning.dry(plan, planning.plan_lines(plan))
    assert ledger and task
    if drafting:
        asked = project.redactor.text(plans.planner_prompt(ledger, task, reason, dry_run=True))
        return Reply({"prompt": asked}, ["The agent would be asked:", asked])
    plan = plans.view(project, task)
    return Reply(plan, [planning.as_text(plan)])
