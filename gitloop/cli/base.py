"""What every command shares: opening the repository, `--json`, errors and exit status."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from pygit2 import GitError

from gitloop.base.errors import BadInput, LoopError, Refused
from gitloop.base.text import is_name
from gitloop.cli.groups import listed
from gitloop.cli.output import Line, complain, say, write
from gitloop.cli.task_here import with_name
from gitloop.git import hooks
from gitloop.ledger import policy_files
from gitloop.ledger.project import Project
from gitloop.worktrees.opening import open_project

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# As the system, libgit2 and git say it. Often git gives no cause.
_NO_ROOM = (
    "No space left on device",
    "Disk quota exceeded",
    "Out of diskspace",
    "error: unable to write",
    "error: failed to write",
    ": couldn't write '",
)


class Reply(NamedTuple):
    """What a command returns: its result as JSON and as text, and how it ended."""

    # The one object that --json prints.
    data: Mapping[str, Any]
    lines: Iterable[Line] = ()
    status: int = 0
    # Things that went wrong beside what was done. The worst one sets the status.
    errors: Sequence[LoopError] = ()

    def with_data(self, more: Mapping[str, Any]) -> "Reply":
        return self._replace(data={**self.data, **more})


class _Name(click.types.StringParamType):
    """Any text, which the shell completes as the name of a task or, under `feature`, of a feature."""

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        family = ctx.parent.info_name if ctx.parent and ctx.parent.parent else None
        is_new = ctx.info_name in ("start", "new") and param.name == "name"
        if is_new or family not in (None, "pr", "feature", "skills", "stages"):
            return []
        store = open_project().store

        def names_under(prefix: str) -> set[str]:
            return {ref.removeprefix(prefix) for ref in store.names(prefix)}

        known = names_under("refs/loop/features/" if family == "feature" else "refs/loop/tasks/")
        fitting = {name for name in known if name.startswith(incomplete) and is_name(name)}
        if family != "feature":
            # Only an unfinished task has a branch, and those are offered if any fits.
            unfinished = fitting & names_under("refs/heads/loop/")
            fitting = unfinished or fitting
        return [CompletionItem(name) for name in sorted(fitting)]


class Command(click.Command):
    """A command that takes --json, and whose callback returns a Reply or raises a LoopError."""

    def __init__(self, *args: Any, **rest: Any) -> None:
        super().__init__(*args, **rest)
        for param in self.params:
            if param.name in ("name", "names", "after") and param.type is click.STRING:
                param.type = _Name()
        self.params.append(click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON object."))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["json"] = "--json" in args
        try:
            return super().parse_args(ctx, with_name(self, ctx, args))
        except click.UsageError as error:
            misused(ctx, error)
            raise

    def invoke(self, ctx: click.Context) -> None:
        ctx.meta["json"] = ctx.params.pop("as_json")
        try:
            reply = super().invoke(ctx)
        except LoopError as error:
            reply = Reply({}, errors=[error])
        except (OSError, GitError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            reply = Reply({}, errors=[Refused(str(error), "fix that, then run the same command again")])
        _finish(ctx, reply)


def misused(ctx: click.Context, error: click.UsageError) -> None:
    """Report a wrong command line as any other bad input, and exit."""
    _finish(ctx, Reply({}, errors=[BadInput(error.format_message(), f"{ctx.command_path} -h")]))


def wants_json() -> bool:
    return bool(click.get_current_context().meta["json"])


def _finish(ctx: click.Context, reply: Reply) -> None:
    for error in reply.errors:
        if isinstance(error, Refused) and any(words in error.message for words in _NO_ROOM):
            error.hint = "a disk seems to be full: make room, then run the same command again"
    if ctx.meta["json"]:
        failure = {"error": reply.errors[0].message, "hint": reply.errors[0].hint} if reply.errors else {}
        click.echo(json.dumps({**reply.data, **failure}, indent=2))
    else:
        for line in reply.lines:
            write(line)
    for error in reply.errors:
        complain(error)
    ctx.exit(max([reply.status, *(error.status for error in reply.errors)]))


class Family(click.Group):
    """A command with subcommands, such as `policy`."""

    command_class = Command


def define(name: str, **rest: Any) -> Callable[[Callable[..., Reply]], click.Command]:
    """Make a function into a command. It is hidden unless groups.py lists it."""
    return click.command(name, cls=Command, hidden=name not in listed(), **rest)


def opened(no_sandbox: bool = False) -> Project:
    """Open the repository around us, and warn if its gate is off."""
    project = open_project(say=say)
    project.unsandboxed = no_sandbox
    if project.initialised and project.recall("clone"):
        project.catch_up = lambda: _catch_up(project)
        if off := hooks.missing(project):
            say([("warning: ", "yellow"), (f"the gate is off ({', '.join(off)}); to restore it: git loop init", "")])
        try:
            policy_files.refresh(project)
        except (OSError, LoopError):
            pass  # A read-only repository, or a broken policy, which the command itself reports.
    return project


def _catch_up(project: Project) -> bool:
    from gitloop.team.policy_sync import catch_up

    return catch_up(project)


def tool() -> Path:
    """Return the path of our own script, for hooks to call from an editor whose PATH lacks it."""
    called = Path(os.path.abspath(sys.argv[0]))
    if called.name == "git-loop":
        return called
    beside = Path(sys.executable).with_name("git-loop")
    if beside.exists():
        return beside
    return Path(shutil.which("git-loop") or beside)


def confirm() -> Callable[[str], bool] | None:
    """Return a function that asks the user yes or no, or None if there is no terminal to ask on."""
    if sys.stdin and sys.stdin.isatty():
        return lambda question: click.confirm(question, err=True)
    return None


def read_text(path: str, limit: int = 1 << 20) -> str:
    """Read a file that the user named, or stdin for `-`."""
    try:
        with click.open_file(path, encoding="utf-8-sig") as file:
            text: str = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}", "check the path") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text", "save it as UTF-8, and try again") from error
    if len(text) > limit:
        raise BadInput(f"{path} is longer than {limit:,} characters", "shorten it")
    return text
