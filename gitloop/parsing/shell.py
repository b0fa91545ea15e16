"""Splitting shell text into commands, without ever refusing it.

Where a line must be understood or else refused, `shell_syntax` reads it with a grammar. That grammar cannot serve
here: loading it takes longer than an agent's hook may, and the scripts that a check runs are often not quite shell,
on which it loses commands and can take quadratic time.
"""

import re
from collections.abc import Iterator

from gitloop.parsing.wrappers import PREFIXES

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish")

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_TOKEN = (
    r"(?s)(?P<comment>(?<![^\s;&|(])#[^\n]*)|(?P<operator>(?:\d+|&)?[<>]+[&|]?)|(?P<end>[;&|()`\n])"
    rf"""|(?:{_QUOTED}|[^\s;&|()<>`'"\\])+"""
)
_HEREDOC = r"""(?<!<)<<-?[ \t]*\\?['"]?(\w+)['"]?"""
_DEPTH = 5

# A simple command's words, and the file of each redirection after its direction, `<` or `>`.
Command = tuple[list[str], list[list[str]]]


def commands(text: str) -> Iterator[Command]:
    """Yield each simple command, in any branch or substitution. A quote that never closes is passed over."""
    words: list[str] = []
    redirections: list[list[str]] = []
    operator = ""
    for token in re.finditer(_TOKEN, f"{text}\n".replace("\\\n", "") + " \n"):
        if token["end"]:
            yield words, redirections
            words, redirections, operator = [], [], ""
        elif token["operator"]:
            operator = token[0]
        elif not token["comment"]:
            if "$(" in token[0] or "`" in token[0]:
                yield from _in_double_quotes(token[0])
            if operator:
                redirections.append([">" if ">" in operator else "<", _unquoted(token[0])])
            else:
                words.append(_unquoted(token[0]))
            operator = ""


def _in_double_quotes(word: str) -> Iterator[Command]:
    for piece in re.findall(_QUOTED, word, re.DOTALL):
        if piece.startswith('"'):
            for inner in substitutions(piece):
                yield from commands(inner)


def substitutions(text: str) -> Iterator[str]:
    """Yield the text inside each innermost `$(...)` and each pair of backticks."""
    return filter(None, map("".join, re.findall(r"\\.|\$\(([^()]*)\)|`([^`]*)`", text)))


def programs(line: str, depth: int = 0) -> Iterator[list[str]]:
    """Yield each program that a line starts: its bare name, then its arguments. A redirection is named `<` or `>`.

    Quoted text and here-documents stay text: a commit message that mentions a command does not run it.
    """
    if depth > _DEPTH:
        raise ValueError("it nests shells too deeply")
    if "<<" in line:
        line = "\n".join(_without_here_documents(line.split("\n")))
    for words, redirections in commands(line):
        yield from redirections
        yield from _unwrapped(words, depth)


def _without_here_documents(rows: list[str]) -> Iterator[str]:
    """Yield the rows, without the body of any here-document that is not a shell's script."""
    last = {row.strip(): at for at, row in enumerate(rows)}
    closing = None
    for at, row in enumerate(rows):
        if closing:
            if row.strip() == closing:
                closing = None
            continue
        if (opening := re.search(_HEREDOC, row)) and last.get(opening[1], 0) > at:
            is_script = any(word.rpartition("/")[2] in SHELLS for word in row.split())
            closing = None if is_script else opening[1]
        yield row


def _unquoted(token: str) -> str:
    def text(piece: re.Match[str]) -> str:
        if piece[0][0] == '"':
            return re.sub(r'\\(["\\$`])', r"\1", piece[0][1:-1])
        return piece[0][1:-1] if piece[0][0] == "'" else piece[0][1]

    return token if set("'\"\\").isdisjoint(token) else re.sub(_QUOTED, text, token, flags=re.DOTALL)


def _unwrapped(words: list[str], depth: int) -> Iterator[list[str]]:
    names = [word.rpartition("/")[2] for word in words]
    # Past prefixes, variables, and a prefix's own options and numbers.
    own = (at for at, word in enumerate(words) if "=" not in word and word[:1] not in "-0123456789")
    at = next((at for at in own if names[at] not in PREFIXES), None)
    if at is None:
        return
    if at and words[at - 1].startswith("-"):  # This may be that option's value.
        at = next((later for later in range(at, len(words)) if names[later] in ("git", "git-loop", *SHELLS)), at)
    program, args = names[at], words[at + 1 :]
    if program == "eval":
        yield from programs(" ".join(args), depth + 1)
    elif program in SHELLS and any(arg[:1] == "-" and arg[1:].isalpha() and "c" in arg for arg in args):
        for script in args:
            yield from programs(script, depth + 1)
    else:
        yield [program, *args]
