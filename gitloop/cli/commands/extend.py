import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.cli.options import AMOUNT, COUNT, given
from gitloop.tasks.steer import extend


@define("extend")
@options.name
@click.option("--rounds", type=COUNT, metavar="N", help="This many more rounds.")
@click.option("--tokens", type=COUNT, metavar="N", help="This many more tokens.")
@click.option("--cost", type=AMOUNT, metavar="DOLLARS", help="This much more cost.")
@click.option("--seconds", type=AMOUNT, metavar="SECONDS", help="This much more time.")
@click.option("--round-timeout", type=AMOUNT, metavar="SECONDS", help="A new limit for one round.")
@click.option("--check-timeout", type=AMOUNT, metavar="SECONDS", help="A new limit for one check.")
@click.option("--run", is_flag=True, help="Then run the worker.")
@options.auditor
@options.allow_external
@options.network
def command(
    name: str,
    round_timeout: float | None,
    check_timeout: float | None,
    run: bool,
    auditor: str | None,
    allow_external: bool,
    network: bool,
    **more: float | None,
) -> Reply:
    """Raise a task's limits. This is recorded."""
    project = opened()
    if auditor:
        from gitloop.agents import catalog

        catalog.find(auditor, project.config)
    extend(project, name, given(**more), given(round_timeout=round_timeout, check_timeout=check_timeout))
    if run:
        from gitloop.cli.driving import drive

        project.say(f"{name}: its limits are raised")
        return drive(project, [name], allow_external=allow_external, changes=given(network=network), auditor=auditor)
    return render.about(project, name)
