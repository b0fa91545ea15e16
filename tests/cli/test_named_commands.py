"""Every `git loop` command that a doc, a skill or a hint names exists, and parses."""

import ast
import re
import shlex
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from gitloop.cli.app import app

ROOT = Path(__file__).parents[2]
# A command begins a line, or follows a label, a prompt or an operator. It ends where the shell or the sentence goes on.
BEGINNING = r"(?m)(?:^|[:(`$;|&] ?|\b(?:run|then) ) *git[ -]loop "
COMMAND = re.compile(BEGINNING + r"""((?:"[^"\n]*"|'[^'\n]*'|(?!\. |\.$| [#>&|]| 2>)[^"'`;,()\n])+)""")
# Sentences about the tool, and the two entries that no person runs.
NOT_COMMANDS = {"is", "does", "cannot", "guards", "needs", "tasks", "worker", "hook", "agent-hook"}


def fault(line):
    words = shlex.split(line)
    context, command = click.Context(app, help_option_names=["-h", "--help"]), app
    while isinstance(command, click.Group) and words and not is_placeholder(words[0]) and words[0][0] != "-":
        if words[0] in NOT_COMMANDS:
            return None
        command = command.get_command(context, name := words.pop(0))
        if command is None:
            return f"there is no command {name}"
        context = click.Context(command, context, name)
    if isinstance(command, click.Group):
        return None
    words = [word.strip("[]") for word in words if word not in ("[OPTIONS]", "...")]
    try:
        values, extra, _ = command.make_parser(context).parse_args(words)
        for param in command.params:
            given = values.get(param.name)
            for value in given if isinstance(given, list | tuple) else [given]:
                if isinstance(value, str) and not is_placeholder(value) and not isinstance(param.type, click.Path):
                    param.type.convert(value, param, context)
    except click.BadOptionUsage as error:
        # Prose may name an option without its value.
        return None if error.option_name == words[-1] else error.format_message()
    except click.UsageError as error:
        return error.format_message()
    extra = [word for word in extra if word != "{}"]
    return f"too many arguments: {extra}" if extra else None


def is_placeholder(word):
    return word.isupper() or any(mark in word for mark in "{$|[")


def texts(path):
    text = path.read_text("utf-8")
    if path.suffix == ".md":
        tokens = [each for token in MarkdownIt().enable("table").parse(text) for each in token.children or [token]]
        return [each.content for each in tokens if each.type in ("fence", "code_block", "code_inline")]
    return list(strings(ast.parse(text))) if path.suffix == ".py" else [text]


def strings(node):
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from strings(child)


def named(path):
    for text in texts(path):
        text = re.sub(r"\$\{\w+:\+([^}]*)\}", r"\1", text.replace("\\\n", " "))
        for line in COMMAND.findall(text):
            # A wide gap begins a remark, and a field that is joined to a word may add any options.
            yield re.sub(r"(?<=[\w}])\{\}.*", "", line.split("   ")[0]).rstrip(":")


@pytest.mark.parametrize("files", ["README.md", "docs/*.md", "templates/**/*", "hooks/*", "gitloop/**/*.py"])
def test_every_command_that_is_named_exists_and_parses(files):
    paths = (path for path in ROOT.glob(files) if path.suffix in (".md", ".py", ".yml", ".toml", ".sh"))
    lines = {(str(path.relative_to(ROOT)), line) for path in paths for line in named(path)}
    assert lines
    faults = [f"{path}: git loop {line}: {why}" for path, line in sorted(lines) if (why := fault(line))]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("line", ["acept x", "policy sign", "accept x --lands", "show a b", "key rotate both"])
def test_a_wrong_command_is_noticed(line):
    assert fault(line)
