from typing import Any

import click

from gitloop.base.errors import BadInput
from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.cli.driving import drive
from gitloop.tasks.run import JOBS, runnable


@define("run")
@click.argument("names", nargs=-1, metavar="[NAME...]")
@click.option("--all", "everything", is_flag=True, help="Every task of this clone that waits for its worker.")
@click.option("--jobs", "-j", type=options.COUNT, default=JOBS, metavar="N", help=f"Tasks at once; {JOBS} by default.")
@click.option("--detach", is_flag=True, help="Go on in the background, even after the terminal closes.")
@click.option("--update", is_flag=True, help="First move each task onto the tip of its target.")
@options.auditor
@click.option("--cluster", metavar="ADDRESS", help="Hand the tasks to the workers of this Dask scheduler.")
@options.worker
@options.allow_external
@options.no_sandbox
@click.option("--kept", "monitored", is_flag=True, hidden=True)
def command(
    names: tuple[str, ...],
    everything: bool,
    jobs: int,
    detach: bool,
    update: bool,
    auditor: str | None,
    cluster: str | None,
    allow_external: bool,
    no_sandbox: bool,
    monitored: bool,
    **worker: Any,
) -> Reply:
    """Run rounds until each task is verified, or a limit stops it.

    It also picks up a stalled or stopped task, with its edits, feedback and conversation.
    """
    project = opened(no_sandbox)
    if bool(names) == everything:
        raise BadInput("name the tasks to run, or give --all", "git loop run --all")
    chosen = names or runnable(project)
    if not chosen:
        return Reply({"tasks": []}, ["No task is waiting for its worker."])
    if update:
        from gitloop.tasks.update import bring_up_to_date

        for name in chosen:
            bring_up_to_date(project, name, check=True)
    changes = options.given(**worker)
    if cluster:
        from gitloop.unattended.cluster import run

        if changes or auditor or detach:
            raise BadInput("--cluster runs each task as it was started", f"git loop run --all --cluster {cluster}")
        passed = []
        if allow_external:
            passed.append("--allow-external")
        if no_sandbox:
            passed.append("--no-sandbox")
        errors = run(project, chosen, cluster, passed)
        return render.about_all(project, chosen, list(errors.values()))
    return drive(
        project,
        chosen,
        allow_external=allow_external,
        changes=changes,
        jobs=jobs,
        auditor=auditor,
        detach=detach,
        spare_others=everything or monitored,
        monitored=monitored,
    )
