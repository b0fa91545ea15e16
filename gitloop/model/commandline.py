"""The commands in a line that an agent gives its shell.

Quoted text and here-documents stay text: a commit message that mentions a command does not run it.
`shell_syntax` is more exact, but loading its grammar takes longer than an agent's hook may.
"""

import re
from collections.abc import Iterator

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_TOKEN = rf"""(?s)#[^\n]*|(?:{_QUOTED}|[^\s;&|()<>`'"\\])+|[<>]+[&|]?|[;&|()`\n]"""
_HEREDOC = r"""(?<!<)<<-?[ \t]*\\?['"]?(\w+)['"]?"""
_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish")
# Each runs the command that follows it.
_PREFIXES = (
    *("if", "then", "else", "elif", "do", "while", "until", "!", "{", "command", "exec", "time", "env", "sudo"),
    *("nohup", "nice", "timeout", "xargs", "setsid", "stdbuf", "uv", "uvx", "pipx", "poetry", "run"),
)
_DEPTH = 5


def commands(line: str, depth: int = 0) -> Iterator[list[str]]:
    """The words of each simple command, from its program's bare name on. A redirection is a command named `>`."""
    if depth > _DEPTH:
        raise ValueError("it nests shells too deeply")
    if "<<" in line:
        line = "\n".join(_without_text(line.split("\n")))
    words: list[str] = []
    redirection = ""
    for token in [*re.findall(_TOKEN, line.replace("\\\n", "")), ";"]:
        if token[0] in ";&|()`\n":
            yield from _unwrapped(words, depth)
            words, redirection = [], ""
        elif token[0] in "<>":
            redirection = token
        elif token[0] != "#":
            for inner in _substitutions(token):
                yield from commands(inner, depth + 1)
            if ">" in redirection:
                yield [">", _unquoted(token)]
            elif not redirection:
                words.append(_unquoted(token))
            redirection = ""


def _without_text(rows: list[str]) -> Iterator[str]:
    """All but the here-documents that are not a shell's script."""
    last, closing = {row.strip(): at for at, row in enumerate(rows)}, None
    for at, row in enumerate(rows):
        if closing:
            closing = None if row.strip() == closing else closing
            continue
        if (opening := re.search(_HEREDOC, row)) and last.get(opening[1], 0) > at:
            is_script = any(word.rpartition("/")[2] in _SHELLS for word in row.split())
            closing = None if is_script else opening[1]
        yield row


def _substitutions(token: str) -> Iterator[str]:
    for piece in re.findall(_QUOTED, token, re.DOTALL) if "$(" in token or "`" in token else ():
        if piece[0] == '"':
            yield from filter(None, map("".join, re.findall(r"\\.|\$\(([^()]*)\)|`([^`]*)`", piece)))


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
    at = next((at for at in own if names[at] not in _PREFIXES), None)
    if at is None:
        return
    if at and words[at - 1].startswith("-"):  # This may be that option's value.
        at = next((later for later in range(at, len(words)) if names[later] in ("git", "git-loop", *_SHELLS)), at)
    program, args = names[at], words[at + 1 :]
    if program == "eval":
        yield from commands(" ".join(args), depth + 1)
    elif program in _SHELLS and any(arg[:1] == "-" and arg[1:].isalpha() and "c" in arg for arg in args):
        for script in args:
            yield from commands(script, depth + 1)
    else:
        yield [program, *args]
