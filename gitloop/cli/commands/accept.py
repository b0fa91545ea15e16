import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.review.decide import accept


@define("accept")
@options.name
@click.option("--commit", metavar="SHA", help="The checkpoint that you read. Any other is refused.")
@options.together(options.allow_test_changes, options.override)
@click.option("--land", is_flag=True, help="Then land it.")
@options.no_sandbox
def command(
    name: str, commit: str | None, allow_test_changes: bool, override: str | None, land: bool, no_sandbox: bool
) -> Reply:
    """Sign your acceptance of a task's checkpoint and its evidence. Any later change voids it."""
    project = opened(no_sandbox)
    accept(project, name, commit=commit, allow_test_changes=allow_test_changes, override=override)
    if not land:
        return render.about(project, name)
    from gitloop.landing.land import land as land_tasks

    refused = land_tasks(project, [name]).refused
    return render.about(project, name)._replace(errors=list(refused.values()))
