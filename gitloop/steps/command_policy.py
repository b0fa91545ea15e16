"""Judge a shell line from a plan, graph or packet: every command in it, however it is nested.

This reads the line, not the scripts that it calls: what those can reach is the sandbox's business.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Literal, NamedTuple

from gitloop.base.text import one_line
from gitloop.core.policy import Policy
from gitloop.parsing.shell_syntax import INTERPRETERS, Call, Unclear, calls

DOWNLOAD_AND_RUN = "download-and-run"
DENIED = ("sudo", "doas", "su", "rm -rf", "curl", "wget", "git clone", DOWNLOAD_AND_RUN)

_DOWNLOADERS = ("curl", "wget", "aria2c", "fetch", "http", "https", "nc", "ncat")
_SPELLINGS = {"rm": {"-R": "-r", "--recursive": "-r", "--force": "-f"}}


class CommandRuling(NamedTuple):
    kind: Literal["allowed", "needs-approval", "denied"]
    why: str = ""


def judge(line: str, *, allow: Sequence[str] = (), deny: Sequence[str] = ()) -> CommandRuling:
    """Return the strictest ruling on any command in `line`.

    `allow` and `deny` are the policy's `allow_commands` and `deny_commands`. An empty `allow` restricts nothing.
    """
    return _judge(line, tuple(allow), tuple(deny))


def objections(policy: Policy, lines: Iterable[str]) -> dict[str, CommandRuling]:
    """Return the lines that are not simply allowed. The policy's own checks are exempt: an owner signed them."""
    signed = {check.run for check in policy.checks.values()}
    rulings = {line: judge(line, allow=policy.allow_commands, deny=policy.deny_commands) for line in lines}
    return {line: ruling for line, ruling in rulings.items() if ruling.kind != "allowed" and line not in signed}


@lru_cache(4096)
def _judge(line: str, allow: tuple[str, ...], deny: tuple[str, ...]) -> CommandRuling:
    rules = [rule for rule in (*DENIED, *deny) if not rule.startswith("!") and f"!{rule}" not in deny]
    rulings = _rulings(list(calls(line)), allow, rules)
    return min(rulings, key=lambda ruling: ruling.kind != "denied", default=CommandRuling("allowed"))


def _rulings(found: list[Call | Unclear], allow: Sequence[str], rules: Sequence[str]) -> Iterator[CommandRuling]:
    known = [call for call in found if isinstance(call, Call)]
    yield from (CommandRuling("needs-approval", part.why) for part in found if isinstance(part, Unclear))
    for call in known:
        for rule in rules:
            program, *wanted = rule.split()
            if fnmatchcase(call.program, program.rpartition("/")[2].lower()):
                if _has(call, wanted):
                    yield CommandRuling("denied", f"{rule} is denied")
                elif None in call.arguments:
                    yield CommandRuling(
                        "needs-approval", f"{call.program} gets computed arguments, which may make it {rule}"
                    )
        if allow and not call.wraps and not any(_begins(call, rule.split()) for rule in allow):
            yield CommandRuling("needs-approval", f"{one_line(call.path)} is not on the policy's allow_commands")
    downloads = any(call.program in _DOWNLOADERS for call in known)
    runs = any(INTERPRETERS.fullmatch(call.program) or call.program == "chmod" for call in known)
    if DOWNLOAD_AND_RUN in rules and downloads and runs:
        yield CommandRuling("denied", f"{DOWNLOAD_AND_RUN} is denied")


def _begins(call: Call, rule: list[str]) -> bool:
    """Return True if the command begins as an allowing rule does: ./pytest is not pytest."""
    words = [call.path, *call.arguments]
    return len(words) >= len(rule) and all(
        word is not None and fnmatchcase(word, pattern) for word, pattern in zip(words, rule, strict=False)
    )


def _has(call: Call, wanted: list[str]) -> bool:
    """Return True if the command has a denying rule's options, in any order or spelling, and its subcommand."""
    given = [word for word in call.arguments if word is not None]
    operands = [word for word in wanted if not word.startswith("-")]
    return _options(call.program, wanted) <= _options(call.program, given) and _leads(given, operands)


def _options(program: str, words: list[str]) -> set[str]:
    found: set[str] = set()
    spellings = _SPELLINGS.get(program, {})
    for word in words:
        if re.match(r"--\w", word):
            # A long option may be abbreviated.
            found.add(next((long for long in spellings if long.startswith(word)), word.partition("=")[0]))
        elif re.match(r"-\w", word):
            found.update(f"-{letter}" for letter in word[1:])
    return {spellings.get(option, option) for option in found}


def _leads(given: list[str], operands: list[str]) -> bool:
    """Return True if `given` begins with these operands, apart from options and their values."""
    left = list(operands)
    for before, word in zip(["", *given], given, strict=False):
        if left and fnmatchcase(word, left[0]):
            del left[0]
        elif left and not (word.startswith("-") or before.startswith("-")):
            return False  # It is no option, nor an option's value.
    return not left
