import click

from gitloop.base.errors import LoopError
from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.core.records.task import Worker
from gitloop.landing import adopt
from gitloop.tasks.start import TaskSpec, unused_name


@define("adopt")
@click.argument("name", required=False)
@click.argument("revision", default="HEAD", metavar="[REV]")
@click.option("--pr", type=options.COUNT, metavar="N", help="Take the commits of this pull request.")
@click.option("--goal", default="", help="What the commits are for; by default, the last one's subject.")
@options.together(options.scope, options.check, options.base, options.network)
@click.option("--land", is_flag=True, help="Accept and land it if it passes.")
@options.together(options.allow_test_changes, options.override, options.no_sandbox)
def command(
    name: str | None,
    revision: str,
    pr: int | None,
    goal: str,
    scope: tuple[str, ...],
    checks: tuple[str, ...],
    base: str | None,
    network: bool,
    land: bool,
    allow_test_changes: bool,
    override: str | None,
    no_sandbox: bool,
) -> Reply:
    """Make a task of existing commits, and verify it. They land as they are. Without a NAME, one is picked."""
    project = opened(no_sandbox)
    if name is None:
        name = unused_name(project, f"pr-{pr}") if pr else adopt.name_for_head(project)
    spec = TaskSpec(name, goal, scope=scope, checks=checks, target=base, worker=Worker(network=network))
    if pr:
        from gitloop.landing.request_task import adopt_request

        task = adopt_request(project, spec, pr)
    else:
        task = adopt.adopt(project, spec, revision)
    try:
        if land:
            adopt.accept_and_land(project, task, override=override, allow_test_changes=allow_test_changes)
    except LoopError as error:
        return render.about(project, name)._replace(errors=[error])
    return render.about(project, name, must_pass=True)
