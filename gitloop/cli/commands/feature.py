from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from gitloop.cli import options
from gitloop.cli.base import Family, Reply, confirm, opened, read_text
from gitloop.cli.output import Line
from gitloop.model.text import counted, one_line
from gitloop.repo.project import Project
from gitloop.workflows.features.review import names, review

FOLDER = click.Path(file_okay=False, path_type=Path)
folder_option = click.option("--dir", "folder", type=FOLDER, help="The packet's folder; features/NAME by default.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what it would do, and write nothing.")

_STYLES = {"needs-person": "yellow", "awaiting-approval": "yellow", "broken": "red", "running": "cyan"}
# A longer graph is shown by its counts.
_ROWS = 40


@click.group("feature", cls=Family, group_name="Work")
def command() -> None:
    """Run a graph of tasks overnight, and land the result as one change."""


@command.command("new")
@options.name
@folder_option
@options.base
@click.option("--from", "source", metavar="FILE", help="Have a read-only agent draft the packet from this requirement.")
@options.together(options.worker, options.allow_external, options.no_sandbox)
def new_(
    name: str,
    folder: Path | None,
    base: str | None,
    source: str | None,
    allow_external: bool,
    no_sandbox: bool,
    **w: Any,
) -> Reply:
    """Begin a feature, with a packet to fill in. A packet that is already there is kept."""
    from gitloop.model.errors import BadInput
    from gitloop.model.records import Worker
    from gitloop.workflows.features.new import new
    from gitloop.workflows.preflight import Leave

    if options.given(**w) and source is None:
        raise BadInput("an agent is named here only to draft the packet", "add --from FILE, or name it at: feature run")
    project, text = opened(no_sandbox), None if source is None else read_text(source, 60_000)
    worker, leave = Worker(**options.given(**w)), Leave(allow_external, confirm())
    place = new(project, name, folder=folder, target=base, requirement=text, worker=worker, leave=leave)
    return _about(project, name, f"Its packet is in {place}. Read it, and fill in what is missing.")


@command.command("validate")
@options.name
@folder_option
def validate(name: str, folder: Path | None) -> Reply:
    """Check the packet, and list the commands that it would run."""
    from gitloop.workflows.features import approve

    found = approve.validate(opened(), name, folder)
    unknown = found["unknown_fields"]
    lines: list[Line] = [f"{found['folder']} is valid: {counted(found['tasks'], 'task')}. They would run:"]
    lines += [f"  {line}" for line in found["commands"]]
    lines += [[(f"read before you approve: {each}", "yellow")] for each in found["needs_approval"]]
    lines += [f"note: {each}" for each in found["notes"]]
    # A real typo must not drown among fields that every file has.
    first = {each.rpartition(": ")[2].rpartition("]")[2]: each for each in reversed(unknown)}
    lines += [f"kept, not used: {each}" for each in reversed(first.values())]
    return Reply(found, [*lines, _next(found)])


@command.command("approve")
@options.name
@folder_option
@options.base
@click.option("--packet", "digest", metavar="SHA", help="The packet that you read, as validate named it.")
@click.option("--follow-up", metavar="DRAFT", help="Approve this draft, or a failed task's newest, instead.")
@click.option(
    "--unlock", multiple=True, metavar="CMD", help="As an owner, let this denied command run. It is recorded."
)
@dry_run_option
def approve_(name: str, base: str | None, follow_up: str | None, dry_run: bool, **o: Any) -> Reply:
    """Sign the packet as it is now, or a follow-up draft. Nothing of either runs before."""
    from gitloop.workflows.features import approve

    project, verb = opened(), "Would approve" if dry_run else "Approved"
    if follow_up is None:
        packet = approve.approve(project, name, target=base, dry_run=dry_run, **o)
        data, said = (
            {"packet": packet.digest},
            [f"{verb} packet {packet.digest[:12]}: {counted(len(packet.nodes), 'task')}."],
        )
    else:
        draft = approve.follow_up(project, name, follow_up, dry_run=dry_run)
        data, said = draft.model_dump(mode="json"), [f"{verb} {draft.id}: {draft.title}"]
        said += [draft.description, *(f"check: {each.line}" for each in draft.checks)] * dry_run
    return Reply(data | {"dry_run": True}, said) if dry_run else _about(project, name, *said)


@command.command("list")
def list_() -> Reply:
    """Every feature, with its state and next command."""
    project = opened()
    found = [review(project, name) for name in names(project)]
    lines = [f"{each['name']:<24}  {each['state']:<17}  {each['next_command']}" for each in found]
    return Reply({"features": found}, lines or ["There is no feature yet: git loop feature new NAME"])


@command.command("review")
@options.name
def review_(name: str) -> Reply:
    """Its state, coverage and blockers, and the one next command."""
    return _about(opened(), name, full=True)


@command.command("run")
@options.name
@click.option("--jobs", "-j", type=options.COUNT, metavar="N", help="Tasks at once; 3 by default.")
@click.option("--task", "only", metavar="ID", help="Do only this task.")
@click.option("--stop-on-failure", is_flag=True, help="Begin no further task after one fails.")
@options.together(options.worker, options.allow_external, options.no_sandbox, dry_run_option)
def run_(name: str, allow_external: bool, no_sandbox: bool, **o: Any) -> Reply:
    """Run ready tasks by priority, and collect those that pass on the feature's own branch.

    A failure holds up only its dependants. After a stop or a crash, run it again.
    """
    from gitloop.cli.driving import interruptible
    from gitloop.workflows.features.run import run
    from gitloop.workflows.preflight import Leave

    how = {key: o.pop(key) for key in ("jobs", "only", "stop_on_failure", "dry_run")}
    project, leave = opened(no_sandbox), Leave(allow_external, confirm())
    with interruptible() as interrupt:
        shown, planned, collected, errors = run(
            project, name, leave=leave, changes=options.given(**o), stopping=interrupt.is_set, **how
        )
    if planned and not how["dry_run"]:
        from gitloop.workflows import alerts

        alerts.about_feature(project, name)
    said = f"Would run: {' '.join(planned)}" if how["dry_run"] else f"Collected {len(collected)} of {len(planned)}."
    short = not how["dry_run"] and (collected != planned or (bool(shown["blockers"]) and not how["only"]))
    data = shown | {"planned": planned, "collected": collected}
    return Reply(data, [said if planned else "Nothing is ready.", *_lines(shown)], int(short), errors)


@command.command("retry")
@options.name
@click.argument("task")
def retry(name: str, task: str) -> Reply:
    """Let the next run try a failed or cancelled task again."""
    from gitloop.workflows.features import approve

    approve.retry(project := opened(), name, task)
    return _about(project, name)


@command.command("verify")
@options.name
@options.no_sandbox
def verify(name: str, no_sandbox: bool) -> Reply:
    """Run every task's checks on the feature's head, which becomes one task to audit, accept and land."""
    from gitloop.workflows.features import finish

    passed = finish.verify(project := opened(no_sandbox), name)
    return _about(project, name, full=True)._replace(status=int(not passed))


@command.command("waive")
@options.name
@click.argument("criterion")
@click.argument("reason")
def waive(name: str, criterion: str, reason: str) -> Reply:
    """As an owner, let a criterion count without a passing check."""
    from gitloop.workflows.features import approve

    approve.waive(project := opened(), name, criterion, reason)
    return _about(project, name)


@command.command("deliver")
@options.name
@click.option("--out", type=FOLDER, help="Where to write; delivery/ in the packet's folder by default.")
@dry_run_option
def deliver(name: str, out: Path | None, dry_run: bool) -> Reply:
    """Write the delivery manifest, the coverage table and PR.md."""
    from gitloop.workflows.features import finish

    files = list(map(str, finish.deliver(project := opened(), name, out, dry_run=dry_run)))
    if dry_run:
        return Reply({"files": files, "dry_run": True}, [f"Would write {each}" for each in files])
    reply = _about(project, name, *(f"Wrote {each}" for each in files))
    return reply._replace(data=reply.data | {"files": files})


@command.command("close")
@options.name
@dry_run_option
def close(name: str, dry_run: bool) -> Reply:
    """As an owner, close a feature that is delivered and has landed."""
    from gitloop.workflows.features import finish

    owner = finish.close(project := opened(), name, dry_run=dry_run)
    return (
        Reply({"owner": owner, "dry_run": True}, [f"{owner} can close {name}."]) if dry_run else _about(project, name)
    )


def _about(project: Project, name: str, *first: str, full: bool = False) -> Reply:
    shown = review(project, name)
    return Reply(shown, [*first, *_lines(shown, full)], 3 * (shown["state"] == "broken"))


def _next(shown: dict[str, Any]) -> Line:
    return [("next: ", "dim"), (shown["next_command"], "")]


def _lines(shown: dict[str, Any], full: bool = False) -> Iterator[Line]:
    state, head = shown["state"], shown["head"]
    reason = f" ({shown['reason']})" if shown["reason"] else ""
    yield [(f"{shown['name']}: ", "bold"), (state, _STYLES.get(state, "green")), (reason, "")]
    for title, rows, key in (("Tasks", shown["nodes"], "state"), ("Criteria", shown["coverage"], "status")):
        if rows:
            yield f"{title}: " + ", ".join(f"{n:,} {what}" for what, n in Counter(row[key] for row in rows).items())
        if rows and full and len(rows) <= _ROWS:
            width = max(len(row["id"]) for row in rows)
            for row in rows:
                yield f"  {row['id']:<{width}}  {row['priority']:<6}  {row[key]:<9}  {one_line(row['title'], 60)}"
    if head:
        yield f"Head: task {head['name']}, {head['state']}"
    for blocker in shown["blockers"]:
        yield [(f"{blocker['id']}: {blocker['class']}", "yellow"), (f" (task {blocker['task']})", "dim")]
        yield from (f"  {fact}" for fact in blocker["facts"])
        yield f"  {blocker['remedy']}: {blocker['next_command']}"
    if state != "closed":
        yield _next(shown)
