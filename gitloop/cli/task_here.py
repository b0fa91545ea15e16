"""Inside a task's worktree, a command that is given no task means that one."""

from contextlib import suppress

import click

from gitloop.base.errors import LoopError
from gitloop.base.text import is_name
from gitloop.git.repository import PREFIX, Repository
from gitloop.ledger.tasks import TASKS

# Their argument is no existing task, or giving none asks about all.
_NOT_ABOUT_ONE_TASK = (
    *("adopt", "alert", "examples", "feature", "keep", "report", "review", "schema", "start", "status"),
    "skills scaffold",
)
# Options that say which tasks in another way, or that ask only for help.
_IN_PLACE_OF_A_NAME = ("all", "everything", "pr", "help")


def with_name(command: click.Command, ctx: click.Context, args: list[str]) -> list[str]:
    """Return `args`, with the name of the task that we are in before them if they lack one."""
    wanted = [param for param in command.params if isinstance(param, click.Argument)]
    family = ctx.parent.info_name if ctx.parent and ctx.parent.parent else None
    titles = (family, f"{family} {ctx.info_name}") if family else (ctx.info_name,)
    if not wanted or wanted[0].name not in ("name", "names") or any(map(_NOT_ABOUT_ONE_TASK.__contains__, titles)):
        return args
    values, _, _ = command.make_parser(ctx).parse_args(list(args))
    if any(values.get(option) is True or isinstance(values.get(option), str) for option in _IN_PLACE_OF_A_NAME):
        return args
    given = [word for param in wanted for word in _words(values.get(str(param.name)))]
    is_complete = len(given) >= max(1, sum(param.required for param in wanted))
    # `cancel "No longer needed"` gives a reason, and no name.
    if is_complete and (len(given) >= len(wanted) or is_name(given[0])):
        return args
    with suppress(LoopError):
        repository = Repository()
        name = repository.here.gitdir.name.removeprefix(PREFIX)

        def is_task(word: str) -> bool:
            return is_name(word) and bool(repository.store.ref(TASKS + word))

        # In `rework other`, it is the reason that is missing.
        if name != repository.here.gitdir.name and is_task(name) and not any(map(is_task, given[:1])):
            return [name, *args]
    return args


def _words(value: object) -> list[str]:
    if isinstance(value, tuple | list):
        return list(value)
    return [value] if isinstance(value, str) else []
