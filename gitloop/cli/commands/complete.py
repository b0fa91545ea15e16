import click
from click.shell_completion import ShellComplete

from gitloop.cli.app import app
from gitloop.cli.base import Reply, define


@define("complete", None)
@click.argument("words", nargs=-1)
def command(words: tuple[str, ...]) -> Reply:
    """What the completion scripts call, with the words after `git loop`. The last is the one being typed."""
    *before, typing = words or ("",)
    found = ShellComplete(app, {}, "git loop", "").get_completions(before, typing)
    values = [each.value for each in found if each.type == "plain"]
    return Reply({"words": values}, values)
