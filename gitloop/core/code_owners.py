"""Who owns a change, by a CODEOWNERS file.

For each path, the last line that matches it decides, in each of GitLab's sections. Nothing in the file says which forge
it is for, so a line that looks like one of Gitea's regular expressions is also read as that. This only adds owners.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from gitloop.core.paths import matcher
from gitloop.core.policy import Policy

# The first of these that exists is the one that counts.
PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitea/CODEOWNERS", ".gitlab/CODEOWNERS")

# Addresses, @accounts and @teams, any one of whom may accept.
Group = tuple[str, ...]
_Rule = tuple[Callable[[str], bool], Group]

_SECTION = re.compile(r"\s*\^?\[[^\]]+\](?:\[\d+\])?(?!\S)")
_SIGN_OF_EXPRESSION = re.compile(r"^!|\.[*+?]|\\\\|[(|\[{^$+]")


def find(read: Callable[[str], bytes | None]) -> bytes | None:
    """Return the CODEOWNERS of a commit, if it has one. `read` gives a file of it."""
    return next((found for found in map(read, PLACES) if found is not None), None)


def groups(content: bytes | None, paths: Iterable[str]) -> tuple[Group, ...]:
    """Return each group that owns one of `paths`."""
    if content is None:
        return ()
    if b"\0" in content:  # Or no line would match, and nothing would have an owner.
        return (("nobody, until CODEOWNERS is saved as UTF-8",),)
    sections = _sections(content)
    found = {
        next((owners for matches, owners in reversed(rules) if matches(path)), ())
        for path in paths
        for rules in sections
    }
    return tuple(sorted(found - {()}))


@lru_cache(16)
def _sections(content: bytes) -> list[list[_Rule]]:
    """Return the lists of rules that each name an owner. Gitea heeds every line that matches, so each is a list."""
    section: list[_Rule] = []
    found = [section]
    default: Group = ()
    for whole in content.decode("utf-8-sig", "replace").splitlines():
        heading = _SECTION.match(whole)
        line = re.sub(r"(?<!\S)#.*", "", whole[heading.end() if heading else 0 :])
        words = re.findall(r"(?:\\.|\S)+", line)
        if heading:
            section, default = [], tuple(map(str.lower, words))
            found.append(section)
        elif words:
            pattern, owners = words[0], tuple(map(str.lower, words[1:]))
            matches = _matcher(pattern)
            section.append((matches, owners or default))
            if owners and _SIGN_OF_EXPRESSION.search(pattern) and not re.search(r"^\*|/\*\*|\*\*/", pattern):
                found.append([(_expression(pattern, matches), owners)])
    return found


def _expression(pattern: str, as_glob: Callable[[str], bool]) -> Callable[[str], bool]:
    """Match as Gitea does, the paths that the line does not match as a glob. One that we cannot read matches all."""
    is_negative = pattern.startswith("!")
    source = re.sub(r"\\(.)", r"\1", pattern.removeprefix("!"))
    if "[:" in source:  # Python would read Go's named classes as something else.
        return lambda path: True
    try:
        expression = re.compile(f"^{source}$", re.DOTALL)
    except (re.error, OverflowError, RecursionError):
        return lambda path: True
    return lambda path: bool(expression.search(path)) != is_negative and not as_glob(path)


def _matcher(pattern: str) -> Callable[[str], bool]:
    """Match as gitignore does, except that `docs/*` does not reach into the folders of docs."""
    try:
        matches = matcher([pattern])
    except ValueError:
        return lambda path: False  # A forge skips such a line too.
    if not pattern.endswith("/*") or pattern.endswith("**/*"):
        return matches
    return lambda path: matches(path) and not matches(path.rpartition("/")[0])


def names(people: Iterable[str], policy: Policy) -> frozenset[str]:
    """Return the names in CODEOWNERS that stand for any of these people: addresses, @accounts and @teams."""
    own = {person.lower() for person in people}
    accounts = [name for name, person in (policy.former_accounts | policy.accounts).items() if person.lower() in own]
    teams = [name for name, members in policy.teams.items() if not own.isdisjoint(map(str.lower, members))]
    addresses = [person for person in own if not person.startswith("@")]
    return frozenset([*addresses, *(f"@{name.lower().removeprefix('@')}" for name in (*accounts, *teams))])


def in_words(groups: Iterable[Group]) -> str:
    return "; ".join(" or ".join(group) for group in groups)
