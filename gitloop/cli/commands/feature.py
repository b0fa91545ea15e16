import shlex
from pathlib import Path
from typing import Any

import click

from gitloop.base.errors import BadInput, LoopError
from gitloop.base.text import counted
from gitloop.cli import feature_text, options
from gitloop.cli.base import Family, Reply, confirm, opened, read_text
from gitloop.cli.feature_text import about, dry
from gitloop.features.ledger import FeatureLedger
from gitloop.features.review import names, review

FOLDER = click.Path(file_okay=False, path_type=Path)
folder_option = click.option("--dir", "folder", type=FOLDER, help="The packet's folder; features/NAME by default.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what it would do, and write nothing.")
run_options = options.together(
    click.option("--jobs", "-j", type=options.COUNT, metavar="N", help="Tasks at once; 3 by default."),
    click.option("--stop-on-failure", is_flag=True, help="Begin no further task after one fails."),
    click.option("--detach", is_flag=True, help="Go on in the background, even after the terminal closes."),
    options.auditor,
    options.worker,
    options.allow_external,
    options.no_sandbox,
)


@click.group("feature", cls=Family)
def command() -> None:
    """Run a graph of tasks overnight, and land the result as one change."""


@command.command("new")
@options.name
@folder_option
@options.base
@click.option("--from", "source", metavar="FILE", help="Have a read-only agent draft the packet from this requirement.")
@options.together(options.worker, options.allow_external, options.no_sandbox)
def new_(name: str, folder: Path | None, base: str | None, source: str | None, no_sandbox: bool, **rest: Any) -> Reply:
    """Begin a feature, with a packet to fill in. A packet that is already there is kept."""
    from gitloop.core.records.task import Worker
    from gitloop.features import approve
    from gitloop.features.new import new
    from gitloop.tasks.preflight import Permission

    project = opened(no_sandbox)
    text = None if source is None else read_text(source, 60_000)
    permission = Permission(rest.pop("allow_external"), confirm())
    worker = Worker(**options.given(**rest))
    place = new(project, name, folder=folder, target=base, requirement=text, worker=worker, permission=permission)
    reply = about(project, name, f"Its packet is in {place}. Read it, and fill in what is missing.")
    if source is None:
        return reply
    try:
        found = approve.validate(project, name, folder)
    except LoopError:
        return reply  # It was said what is wrong with the draft.
    return Reply({**reply.data, "next_command": found["next_command"]}, feature_text.validation(found))


@command.command("validate")
@options.name
@folder_option
def validate(name: str, folder: Path | None) -> Reply:
    """Check the packet, and list the commands that it would run."""
    from gitloop.features import approve

    found = approve.validate(opened(), name, folder)
    return Reply(found, feature_text.validation(found))


@command.command("approve")
@options.name
@folder_option
@options.base
@click.option("--packet", "digest", metavar="SHA", help="The packet that you read, as validate named it.")
@click.option("--follow-up", metavar="DRAFT", help="Approve this draft, or a failed task's newest, instead.")
@click.option(
    "--unlock", multiple=True, metavar="CMD", help="As an owner, let this denied command run. It is recorded."
)
@click.option("--run", "then_run", is_flag=True, help="Then run it, with any of the options below.")
@run_options
@dry_run_option
def approve_(
    name: str,
    folder: Path | None,
    base: str | None,
    digest: str | None,
    follow_up: str | None,
    unlock: tuple[str, ...],
    then_run: bool,
    dry_run: bool,
    **how: Any,
) -> Reply:
    """Sign the packet as it is now, or a follow-up draft. Nothing of either runs before."""
    from gitloop.features import approve

    if options.given(**how) and not then_run:
        raise BadInput("those options are for a run", "add --run")
    project = opened()
    verb = "Would approve" if dry_run else "Approved"
    if follow_up is None:
        packet = approve.approve(
            project, name, folder=folder, target=base, digest=digest, unlock=unlock, dry_run=dry_run
        )
        said = f"{verb} packet {packet.digest[:12]}: {counted(len(packet.nodes), 'task')}."
        preview = dry({"packet": packet.digest}, said)
    else:
        draft = approve.follow_up(project, name, follow_up, dry_run=dry_run)
        said = f"{verb} {draft.id}: {draft.title}"
        checks = (f"check: {check.line}" for check in draft.checks)
        preview = dry(draft.model_dump(mode="json"), said, draft.description, *checks)
    if dry_run:
        return preview
    if then_run:
        project.say(said)
        return _run(name, **how)
    return about(project, name, said)


@command.command("list")
def list_() -> Reply:
    """Every feature, with its state and next command."""
    project = opened()
    found = [review(project, name) for name in names(project)]
    return Reply({"features": found}, feature_text.listed(found))


@command.command("review")
@options.name
def review_(name: str) -> Reply:
    """Its state, coverage and blockers, and the one next command."""
    return about(opened(), name, full=True)


@command.command("run")
@options.name
@click.option("--task", "only", metavar="ID", help="Do only this task.")
@run_options
@dry_run_option
@click.option("--kept", "monitored", is_flag=True, hidden=True)
def run_(name: str, **how: Any) -> Reply:
    """Run ready tasks by priority, collect those that pass on the feature's own branch, and verify its head.

    A failure holds up only its dependants. After a stop or a crash, run it again.
    """
    return _run(name, **how)


def _run(
    name: str, detach: bool, only: str | None = None, dry_run: bool = False, monitored: bool = False, **rest: Any
) -> Reply:
    from gitloop.cli.driving import interruptible
    from gitloop.features import run
    from gitloop.tasks.preflight import Permission
    from gitloop.unattended import alerts, feature_background

    given = options.given(task=only, **rest)
    # A refusal adds --allow-external itself.
    again = feature_background.as_options(options.given(**given | {"allow_external": False, "detach": detach}))
    typed = shlex.join(["git", "loop", "feature", "run", name, *again])
    project = opened(rest.pop("no_sandbox"))
    permission = Permission(rest.pop("allow_external"), confirm())
    how = {key: rest.pop(key) for key in ("jobs", "auditor", "stop_on_failure")}
    if dry_run:
        ran = run.preview(project, name, only)
        return feature_text.run(ran, f"Would run: {' '.join(ran.planned)}")
    changes = options.given(**rest)
    planned = run.prepare(project, name, permission, changes, only, how["auditor"], typed) if detach else None
    if planned is not None:
        log = feature_background.begin(project, name, given)
        project.say(f"running in the background; its log is {log}")
        return about(project, name, planned=planned, collected=[])
    with interruptible() as stopping:
        ran = run.run(
            project,
            name,
            permission=permission,
            changes=changes,
            only=only,
            monitored=monitored,
            typed=typed,
            stopping=stopping,
            **how,
        )
    if ran.planned:
        alerts.about_feature(project, name, detached=monitored)
    return feature_text.run(ran, f"Collected {len(ran.collected)} of {len(ran.planned)}.", int(ran.fell_short(only)))


@command.command("keep", hidden=True)
@options.name
@click.option("--pass", "passed", multiple=True)
def keep(name: str, passed: tuple[str, ...]) -> Reply:
    """What `feature run --detach` leaves running."""
    from gitloop.unattended import feature_background

    return Reply({}, status=feature_background.keep(opened(), name, passed))


@command.command("stop")
@options.name
def stop(name: str) -> Reply:
    """End its run, and every worker of that run. Their edits are kept."""
    project = opened()
    FeatureLedger.named(project, name).run.stop()
    return about(project, name)


@command.command("retry")
@options.name
@click.argument("task")
def retry(name: str, task: str) -> Reply:
    """Let the next run try a failed or cancelled task again."""
    from gitloop.features import approve

    project = opened()
    approve.retry(project, name, task)
    return about(project, name)


@command.command("verify")
@options.name
@options.no_sandbox
def verify(name: str, no_sandbox: bool) -> Reply:
    """Run every task's checks on the feature's head, which becomes one task to audit, accept and land."""
    from gitloop.features import finish

    project = opened(no_sandbox)
    passed = finish.verify(project, name)
    return about(project, name, full=True)._replace(status=int(not passed))


@command.command("waive")
@options.name
@click.argument("criterion")
@click.argument("reason")
def waive(name: str, criterion: str, reason: str) -> Reply:
    """As an owner, let a criterion count without a passing check."""
    from gitloop.features import approve

    project = opened()
    approve.waive(project, name, criterion, reason)
    return about(project, name)


@command.command("deliver")
@options.name
@click.option("--out", type=FOLDER, help="Where to write; delivery/ in the packet's folder by default.")
@dry_run_option
def deliver(name: str, out: Path | None, dry_run: bool) -> Reply:
    """Write the delivery manifest, the coverage table and PR.md."""
    from gitloop.features import finish

    project = opened()
    files = [str(path) for path in finish.deliver(project, name, out, dry_run=dry_run)]
    if dry_run:
        return dry({"files": files}, *(f"Would write {file}" for file in files))
    return about(project, name, *(f"Wrote {file}" for file in files), files=files)


@command.command("close")
@options.name
@dry_run_option
def close(name: str, dry_run: bool) -> Reply:
    """As an owner, close a feature that has landed. It is delivered first, if it has yet to be."""
    from gitloop.features import finish

    project = opened()
    owner = finish.close(project, name, dry_run=dry_run)
    return dry({"owner": owner}, f"{owner} can close {name}.") if dry_run else about(project, name)
