"""Every program that a shell line would start, read with tree-sitter's Bash grammar.

Unlike `shell`, which guesses, this says so whenever it cannot tell.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from gitloop.base.text import one_line
from gitloop.parsing.wrappers import RUNNERS, WRAPPERS

if TYPE_CHECKING:
    from tree_sitter import Node

LINE_LIMIT = 10_000
DEPTH_LIMIT = 8

_SHELLS = r"(?:a|ba|da|k|mk|z|c|tc|fi)?sh"
INTERPRETERS = re.compile(rf"{_SHELLS}|eval|source|\.|(?:python|pypy|perl|ruby|node|php|lua|pwsh)[\d.]*")
_HIDDEN_SUBSTITUTION = re.compile(r"`|\$\(")

# None: a word that is known only when the line runs.
Word = str | None


class Call(NamedTuple):
    path: str
    arguments: tuple[Word, ...]
    # It only starts another command, which is reported too.
    wraps: bool = False

    @property
    def program(self) -> str:
        # On macOS, CURL finds curl.
        return self.path.rpartition("/")[2].lower()


class Unclear(NamedTuple):
    why: str


def calls(line: str, depth: int = 0) -> Iterator[Call | Unclear]:
    """Yield each program that `line` would start, and an Unclear for each part that cannot be told."""
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    if len(line) > LINE_LIMIT or depth > DEPTH_LIMIT:
        yield Unclear(f"it is longer than {LINE_LIMIT:,} characters, or nested more than {DEPTH_LIMIT} deep")
        return
    if re.search(r"[\x00-\x08\x0b-\x1f\x7f]", line):
        yield Unclear("it holds a control character")
    # The grammar splits a word at a continued line, where a shell joins it; in a comment, a shell does not.
    for text in dict.fromkeys((line.replace("\\\n", ""), line)):
        tree = Parser(Language(tree_sitter_bash.language())).parse(text.encode(errors="replace"))
        if tree.root_node.has_error:
            yield Unclear("it is not a shell line that can be parsed")
        nodes = [tree.root_node]
        while nodes:
            node = nodes.pop()
            nodes += reversed(node.named_children)
            if node.type == "command":
                yield from _command(_words(node), depth)
            if _hides_a_command(node) or _joins_commands(node):
                yield Unclear(f"{one_line(_text(node), 40)} may hide a command")


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _hides_a_command(node: "Node") -> bool:
    """Return True for a leaf with a substitution that the grammar missed, as in ${x#$(y)} or nested backticks."""
    plain = not node.children and node.type not in ("raw_string", "comment", "ansi_c_string")
    return plain and bool(_HIDDEN_SUBSTITUTION.search(_text(node)))


def _joins_commands(node: "Node") -> bool:
    """Return True where the grammar reads two commands as one: across a line's end, or two pairs of backticks."""
    if node.type == "command_substitution":
        return _text(node).startswith("`") and "`" in _text(node)[1:-1]
    if node.type == "word":
        return "\n" in _text(node).replace("\\\n", "")
    if node.type != "command":
        return False
    text, start = node.text or b"", node.start_byte
    gaps = (text[left.end_byte - start : right.start_byte - start] for left, right in pairwise(node.children))
    return any(b"\n" in gap.replace(b"\\\n", b"") for gap in gaps)


def _words(command: "Node") -> list[Word]:
    nodes = [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]
    # In `rm >log -rf x`, the grammar takes all that follows the file for more files.
    outer = command.parent
    while outer and outer.type in ("redirected_statement", "pipeline", "list", "negated_command"):
        for redirect in outer.children_by_field_name("redirect"):
            if command.end_byte == (outer.child_by_field_name("body") or outer).end_byte:
                nodes += redirect.children_by_field_name("destination")[1:]
                nodes += redirect.children_by_field_name("argument")
        outer = outer.parent
    return [_literal(node) for node in nodes]


def _literal(node: "Node") -> Word:
    """Return the word without its quotes, or None if the shell would expand it."""
    text = _text(node)
    match node.type:
        case "word" | "number" if not node.named_children:
            expands = re.search(r"[*?[{$]", re.sub(r"\\.", "", text)) and text not in ("{}", "[")
            return None if expands else re.sub(r"\\(.)", r"\1", text)
        case "raw_string":
            return text[1:-1]
        case "string" if all(child.type == "string_content" for child in node.named_children):
            return re.sub(r'\\([$`"\\])', r"\1", text[1:-1])
        case "command_name" | "concatenation":
            if text == "{}":
                return text
            parts = [_literal(child) for child in node.children]
            return None if None in parts else "".join(map(str, parts))
    return None if node.is_named or "$" in text else text


def _command(words: list[Word], depth: int) -> Iterator[Call | Unclear]:
    if not words:
        return
    if words[0] is None or depth > DEPTH_LIMIT:
        yield Unclear("the name of a program in it is computed, or nested too deep")
        return
    rest = words[1:]
    call = Call(words[0], tuple(rest))
    program = call.program
    if program == "command" and rest[:1] in (["-v"], ["-V"]):
        yield call
    elif program in WRAPPERS:
        yield call._replace(wraps=program == call.path)
        yield from _wrapped(program, rest, depth + 1)
    elif program in RUNNERS and rest[:1] == [RUNNERS[program]]:
        yield call
        yield from _wrapped(program, rest[1:], depth + 1)
    elif program in ("eval", "trap", "watch", "alias"):
        yield call
        lines = [word and word.partition("=")[2] for word in rest] if program == "alias" else rest
        yield from _script([word for word in lines if not (word or "").startswith("-") or program == "eval"], depth)
    elif INTERPRETERS.fullmatch(program):
        yield from _interpreter(call, depth)
    else:
        yield call
        for index, word in enumerate(rest):
            if program == "find" and word in ("-exec", "-execdir", "-ok", "-okdir"):
                yield from _command(rest[index + 1 :], depth + 1)


def _wrapped(program: str, words: list[Word], depth: int) -> Iterator[Call | Unclear]:
    valued, operands = WRAPPERS.get(program, ("--with --extra --group --python -p --project", 0))
    while words and (word := words[0]) and (word.startswith("-") or "=" in word or operands):
        if program == "env" and re.match(r"-\w*S|--s", word):
            yield Unclear("env splits a string into a command")
        if operands and not word.startswith("-"):
            operands -= 1
        words = words[2 if word in valued.split() else 1 :]
    if words[:1] == ["-c"]:
        yield from _script(words[1:], depth)
    elif words and " " in (words[0] or ""):
        yield from _script(words, depth)
    else:
        yield from _command([*words, None] if words and program == "xargs" else words, depth)


def _script(words: list[Word], depth: int) -> Iterator[Call | Unclear]:
    if None in words:
        yield Unclear("it runs text that is computed")
    else:
        yield from calls(" ".join(map(str, words)), depth + 1)


def _interpreter(call: Call, depth: int) -> Iterator[Call | Unclear]:
    is_shell = bool(re.fullmatch(_SHELLS, call.program))
    inline = False
    words = iter(call.arguments)
    for word in words:
        if word is None or word == "-" or word.startswith(("/dev/", "/proc/")) or (is_shell and word == "-s"):
            break
        if word in ("--version", "--test", "-m") or not word.startswith(("-", "+")):
            yield call._replace(wraps=inline and call.program == call.path)
            if inline:
                yield from _script([word], depth)
            return
        if is_shell:
            inline |= bool(re.fullmatch(r"-\w*c\w*", word))
        elif re.fullmatch(r"-[A-Za-z]*[ceEpr]\b.*|-c.+|--(eval|print).*", word, re.DOTALL):
            break
        if re.fullmatch(r"[-+]\w*[oO]|--rcfile" if is_shell else r"-[WX]", word):
            next(words, None)
    yield call
    yield Unclear(f"{call.program} runs code that is inline, computed or read from its input")
