from collections.abc import Callable, Iterable

import click
from click.shell_completion import CompletionItem, ShellComplete

from gitloop.cli.app import app
from gitloop.cli.base import Reply, define
from gitloop.research import skills
from gitloop.research.skill_file import KINDS, PROFILES
from gitloop.worktrees.opening import open_project


class _Offering(click.types.StringParamType):
    def __init__(self, words: Callable[[], Iterable[str]]) -> None:
        self._words = words

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        return [CompletionItem(word) for word in self._words() if word.startswith(incomplete)]


# By a parameter's name. They are set here, so that no other command pays for finding skills.
_OFFERS = {
    **dict.fromkeys(("skill", "without"), _Offering(lambda: skills.names(open_project()))),
    "kind": _Offering(lambda: KINDS),
    "profile": _Offering(lambda: PROFILES),
}


@define("complete")
@click.argument("words", nargs=-1)
def command(words: tuple[str, ...]) -> Reply:
    """What the completion scripts call, with the words after `git loop`. The last is the one being typed."""
    *before, typing = words or ("",)
    for param in _named(before).params:
        if param.type is click.STRING:
            param.type = _OFFERS.get(param.name or "", param.type)
    found = ShellComplete(app, {}, "git loop", "").get_completions(before, typing)
    values = [item.value for item in found if item.type == "plain"]
    return Reply({"words": values}, values)


def _named(words: list[str]) -> click.Command:
    found: click.Command = app
    for word in words:
        if isinstance(found, click.Group):
            found = found.get_command(click.get_current_context(), word) or found
    return found
