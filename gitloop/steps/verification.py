"""What a plan or a graph means by a step's verification: a named check, a shell line, or words for a person.

Prose must never run: `test login works` would exit 0 or fail for no reason. So a line is a command only if it looks
like one and does not read like a sentence. Backticks around the whole of it, or `$ ` before it, settle any doubt.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping

from gitloop.base.text import printable
from gitloop.core.records.steps import Verification
from gitloop.ledger.project import Project

# What each general name stands for, among the names and commands of the checks that a project has.
_KINDS = {
    "lint": r"lint|\bruff\b|flake8|clippy|\bvet\b|shellcheck|rubocop",
    "typecheck": r"type.?check|\btypes\b|mypy|pyright|\btsc\b",
}
_NAMES = ("unit", *_KINDS, "all")

_PROGRAMS = re.compile(
    r"(python|pip|php|ruby|node|perl)[\d.]*|pytest|tox|nox|uvx?|poetry|hatch|pipenv|ruff|mypy|pyright|flake8|pylint"
    r"|black|np[mx]|pnpm|yarn|bunx?|deno|tsc|eslint|prettier|jest|vitest|mocha|go|gofmt|cargo|rustc|c?make|just|ctest"
    r"|ninja|bazel|mvn|gradle|javac?|dotnet|swift|mix|bundle|rake|rspec|composer|phpunit|gcc|cc|clang|Rscript|docker"
    r"|(ba|z|da)?sh|shellcheck|git|[ef]?grep|rg|diff|cmp|cat|ls|wc|jq|sed|awk|find|head|tail|cd|echo|printf|touch"
    r"|true|false|exit|sleep|env|timeout|xargs|eval|sudo|doas|su|rm|curl|wget|\[\[?|!"
    r"|\.{0,2}/\S+|\S+\.sh|\S*bin/\S+"
)
# These exit 0 whatever words follow, so a sentence that began with one would seem to pass.
_VACUOUS = re.compile(r"test(\s[^-!]|$)|(true|exit)\s+[A-Za-z]|echo\s+\w+\s+\w+")
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*\"""")
_SYNTAX = re.compile(r"\s--?[A-Za-z]|\||&&|\$[({\w]|\s=\s")
_SENTENCE = re.compile(
    r"(?i)(^|\s)(the|that|this|these|should|must|shall|will|sure|is|are|has|and|or|with|without|to|by|manually)(\s|$)"
    r"|\s(pass(es)?|succeeds?|works?|fails?|green)$|\s(passes|succeeds|shows|returns|prints|contains|exits|reports)\s"
    r"|[^\s./][.?]$|[^\x00-\x7f]"
)
# After an option, words are likely to be its arguments: `grep -q passes log`.
_PLAINLY_SENTENCE = re.compile(r"(?i)\s(should|must|shall)\s|\s(passes|succeeds)\.?$|[\uff0c\u3002\uff1b]")
# loop-build's script, which takes the same names.
_VERIFY_SCRIPT = re.compile(rf"(?:(?:ba)?sh\s+)?((?:\S*/)?verify\.sh)((?:\s+(?:{'|'.join(_NAMES)}))*)")

Reader = Callable[[Iterable[str]], tuple[Verification, ...]]


def reader(project: Project) -> Reader:
    """Return a function that says what these texts mean in the project."""

    def is_own(script: str) -> bool:
        top = project.user_checkout.checkout
        return bool(top and "loop-build" not in script and (top / script).is_file())

    return lambda texts: tuple(
        verification for text in texts for verification in understand(printable(text), project.policy.checks, is_own)
    )


def understand(
    text: str, checks: Collection[str], is_own: Callable[[str], bool] = lambda script: False
) -> list[Verification]:
    """Sort a verification into named checks, commands or prose.

    `checks` are the names of the policy's checks, and `is_own` tells a script of the project's from loop-build's.
    """
    text = text.strip()
    marked = re.fullmatch(r"(?s)```\w*\n(.+?)\n?```|`([^`]+)`|\$ (.+)", text)
    if not marked and re.fullmatch(r"(?:`[^`]+`(?>(?:\s|,|\band\b|\bthen\b)*)){2,}", text):
        return [
            verification for part in re.findall(r"`[^`]+`", text) for verification in understand(part, checks, is_own)
        ]
    line = "".join(marked.groups("")).strip() if marked else text
    scripts = [_VERIFY_SCRIPT.fullmatch(part.strip()) for part in line.split("&&")]
    if all(script and not is_own(script[1]) for script in scripts):
        line = " ".join(script[2].strip() or "all" for script in scripts if script)
    known = {name.lower(): name for name in (*_NAMES, *checks)}
    words = re.split(r"\s*(?:[,+]|\band\b)\s*|\s+", line.lower())
    # `make test` is a command, even where both words name checks.
    listed = len(words) == 1 or re.search(r"[,+]|\band\b", line) or set(words) <= set(_NAMES)
    if listed and all(word in known for word in words):
        return [Verification(kind="named", text=known[word]) for word in words]
    if not line:
        return []
    return [Verification(kind="command" if marked or _is_command(line) else "prose", text=line)]


def _is_command(line: str) -> bool:
    bare = _QUOTED.sub("x", line)
    first = re.split(r"[\s;]", re.sub(r"^(\w+=\S*\s+)+", "", bare))[0]
    if _SYNTAX.search(bare):
        begins = _PROGRAMS.fullmatch(first) or re.fullmatch(r"[a-z$({][^:,`]*", first)
        lead = _SYNTAX.split(bare)[0]
        told = re.match(r"(run|check|verify|ensure|confirm|use)\b", first) or _SENTENCE.search(lead)
        return bool(begins) and not told and not _PLAINLY_SENTENCE.search(bare)
    return bool(_PROGRAMS.fullmatch(first)) and not _SENTENCE.search(bare) and not _VACUOUS.match(bare)


def named(name: str, commands: Mapping[str, str]) -> list[str]:
    """Return those of a task's checks, given with their commands, that `name` stands for. There may be none."""
    if name in commands:
        return [name]

    def is_a(kind: str, check: str) -> bool:
        return bool(re.search(_KINDS[kind], f"{check} {commands[check]}", re.IGNORECASE))

    if name == "unit":
        return [check for check in commands if "test" in check or not any(is_a(kind, check) for kind in _KINDS)]
    return [check for check in commands if name == "all" or (name in _KINDS and is_a(name, check))]
