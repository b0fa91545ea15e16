import click

from gitloop.base.errors import BadInput
from gitloop.base.text import listing
from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.landing import land, promote


@define("land")
@click.argument("names", nargs=-1, metavar="[NAME...]")
@click.option("--all", "everything", is_flag=True, help="Every accepted task, checked together.")
@options.no_sandbox
def command(names: tuple[str, ...], everything: bool, no_sandbox: bool) -> Reply:
    """Merge accepted tasks aside, check the result, and only then move the branch. It never pushes.

    With no task, it checks the branch's tip as it is, as a push needs after a pull.
    """
    project = opened(no_sandbox)
    if names and everything:
        raise BadInput("name the tasks to land, or give --all", "git loop land --all")
    if names or everything:
        chosen = list(dict.fromkeys(names)) or land.accepted(project)
        outcome = land.land(project, chosen)
        reply = render.about_all(project, chosen, list(dict.fromkeys(outcome.refused.values())), must_pass=False)
        data = {**reply.data, "landed": list(outcome.landed), "check_runs": outcome.check_runs}
        return reply._replace(data=data, lines=reply.lines or ["No task is accepted and waiting to land."])
    branch = promote.current_target(project)
    ran = promote.recheck(project, branch)
    lines = [f"{branch} is {'now' if ran else 'already'} checked, and fit to push."]
    if ran is None:
        lines = [f"{branch} has nothing new to push, so no check was run."]
    if waiting := land.accepted(project):
        lines.append(f"Accepted, and not landed: {listing(waiting)}; git loop land --all")
    return Reply({"branch": branch, "checked": bool(ran)}, lines)
