"""Writes the command reference and the man page from the commands themselves: `python -m tests.support.reference`."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

from gitloop.cli.app import app
from gitloop.cli.groups import GROUPS

DOCS = Path(__file__).resolve().parents[2] / "docs"
SUMMARY = "supervise coding agents from inside git"
EVERYWHERE = "Every command takes -h for help, and --json to print one JSON object. Nothing prompts off a terminal."
STATUSES = {
    "0": "Done.",
    "1": "A gate refused, or the task did not get there.",
    "2": "Bad usage or input.",
    "3": "The records that the command needs cannot be trusted.",
}


class Entry(NamedTuple):
    name: str
    usage: str
    paragraphs: list[str]
    options: list[tuple[str, str]]


def sections() -> Iterator[tuple[str, list[Entry]]]:
    top = click.Context(app, info_name="git loop")
    commands = [app.get_command(top, name) for name in app.list_commands(top)]
    for group in GROUPS:
        if members := [command for command in commands if command.name in GROUPS[group]]:
            yield group, [entry for command in members for entry in entries(command, top)]


def entries(command: click.Command, parent: click.Context) -> Iterator[Entry]:
    context = click.Context(command, parent, command.name)
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from entries(command.get_command(context, name), context)
    elif not command.hidden:
        options = [each for each in command.params if isinstance(each, click.Option) and "--json" not in each.opts]
        records = [record for each in options if (record := each.get_help_record(context))]
        arguments = [word for each in command.params for word in each.get_usage_pieces(context)]
        usage = " ".join([context.command_path, *arguments, *(["[OPTIONS]"] if records else [])])
        yield Entry(context.command_path, usage, inspect.cleandoc(command.help or "").split("\n\n"), records)


def verbatim(paragraph: str) -> str | None:
    """click leaves a paragraph unwrapped when it begins with a backspace."""
    return inspect.cleandoc(paragraph[1:]) if paragraph.startswith("\b") else None


def markdown() -> str:
    def escaped(text):
        return " ".join(text.split()).replace("|", "\\|")

    blocks = ["# Commands", "<!-- Generated from the code by `make docs`. -->", EVERYWHERE]
    blocks.append("| Exit status | Meaning |\n|---|---|" + "".join(f"\n| {a} | {b} |" for a, b in STATUSES.items()))
    for group, members in sections():
        blocks.append(f"## {group}")
        for name, usage, paragraphs, options in members:
            blocks += [f"### {name}", f"```\n{usage}\n```"]
            blocks += [f"```\n{text}\n```" if (text := verbatim(each)) else escaped(each) for each in paragraphs]
            if options:
                rows = "".join(f"\n| `{escaped(flags)}` | {escaped(meaning)} |" for flags, meaning in options)
                blocks.append(f"| Option | Meaning |\n|---|---|{rows}")
    return "\n\n".join(blocks) + "\n"


def man_page() -> str:
    def escaped(text):
        text = text.replace("\\", "\\e").replace("-", "\\-")
        return "\n".join(f"\\&{line}" if line.startswith((".", "'")) else line for line in text.splitlines())

    def paragraph(text):
        lines = verbatim(text)
        return f".PP\n.nf\n{escaped(lines)}\n.fi" if lines else f".PP\n{escaped(text)}"

    def items(rows):
        return [f".TP\n\\fB{escaped(term)}\\fR\n{escaped(meaning)}" for term, meaning in rows]

    lines = ['.\\" Generated from the code by `make docs`.', '.TH GIT\\-LOOP 1 "" "git loop" "Git Manual"', ".ad l"]
    lines += [".SH NAME", f"git\\-loop \\- {SUMMARY}", ".SH DESCRIPTION"]
    lines += map(paragraph, [*inspect.cleandoc(app.help).split("\n\n"), EVERYWHERE])
    for group, members in sections():
        lines.append(f".SH {group.upper()}")
        for entry in members:
            lines += [f".SS {escaped(entry.usage)}", *map(paragraph, entry.paragraphs), *items(entry.options)]
    return "\n".join([*lines, ".SH EXIT STATUS", *items(STATUSES.items())]) + "\n"


def pages() -> dict[Path, str]:
    return {DOCS / "commands.md": markdown(), DOCS / "git-loop.1": man_page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
