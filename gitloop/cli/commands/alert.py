import click

from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import listing
from gitloop.cli.base import Reply, define, opened
from gitloop.unattended import alerts


@define("alert")
@click.argument("names", nargs=-1, metavar="[NAME...]")
@click.option("--dismiss", is_flag=True, help="End the repeating alerts of these tasks and features, or of all.")
@click.option("--test", is_flag=True, help="Send one alert now, to try your settings.")
@click.option("--watch", hidden=True)
def command(names: tuple[str, ...], dismiss: bool, test: bool, watch: str | None) -> Reply:
    """Try or dismiss the alerts that say when a task needs you.

    \b
    git config loop.alert "bell desktop"
    git config loop.alertCommand 'mail -s "$LOOP_TITLE" me'
    git config loop.alertRepeat 5m
    """
    project = opened()
    if watch:
        alerts.watch(project, watch)
        return Reply({})
    if dismiss == test:
        raise BadInput("give either --dismiss or --test", "git loop alert --dismiss")
    if test:
        errors = [Refused(fault, "mend it, then: git loop alert --test") for fault in alerts.send_test(project)]
        return Reply({"sent": not errors}, [] if errors else ["Sent."], errors=errors)
    ended = alerts.dismiss(project, names)
    if ended:
        line = f"Dismissed: {listing(ended)}"
    elif names:
        line = f"No alert is repeating for {listing(names)}."
    else:
        line = "No alert is repeating."
    return Reply({"dismissed": ended}, [line])
