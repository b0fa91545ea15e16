"""Who owns a change, by a CODEOWNERS file. For each path, the last line that matches it decides."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from gitloop.core.paths import matcher
from gitloop.core.policy import Policy

# The first of these that exists is the one that counts.
PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitea/CODEOWNERS", ".gitlab/CODEOWNERS")

# Addresses, @accounts and @teams, any one of whom may accept.
Group = tuple[str, ...]


def find(read: Callable[[str], bytes | None]) -> bytes | None:
    """Return the CODEOWNERS of a commit, if it has one. `read` gives a file of it."""
    return next((found for found in map(read, PLACES) if found is not None), None)


def groups(content: bytes | None, paths: Iterable[str]) -> tuple[Group, ...]:
    """Return each group that owns one of `paths`."""
    if content is None:
        return ()
    if b"\0" in content:  # Or no line would match, and nothing would have an owner.
        return (("nobody, until CODEOWNERS is saved as UTF-8",),)
    rules = _last_first(content)
    found = {next((owners for matches, owners in rules if matches(path)), ()) for path in paths}
    return tuple(sorted(found - {()}))


@lru_cache(16)
def _last_first(content: bytes) -> list[tuple[Callable[[str], bool], Group]]:
    return list(_rules(content.decode("utf-8-sig", "replace")))[::-1]


def _rules(text: str) -> Iterator[tuple[Callable[[str], bool], Group]]:
    for line in text.splitlines():
        words = re.findall(r"(?:\\.|\S)+", re.sub(r"(?<!\S)#.*", "", line))
        if words:
            try:
                yield _matcher(words[0]), tuple(word.lower() for word in words[1:])
            except ValueError:
                continue  # A forge skips such a line too.


def _matcher(pattern: str) -> Callable[[str], bool]:
    """Match as gitignore does, except that `docs/*` does not reach into the folders of docs."""
    matches = matcher([pattern])
    if not pattern.endswith("/*") or pattern.endswith("**/*"):
        return matches
    return lambda path: matches(path) and not matches(path.rpartition("/")[0])


def names(people: Iterable[str], policy: Policy) -> frozenset[str]:
    """Return the names in CODEOWNERS that stand for any of these people: addresses, @accounts and @teams."""
    own = {person.lower() for person in people}
    accounts = [name for name, person in policy.accounts.items() if person.lower() in own]
    teams = [name for name, members in policy.teams.items() if not own.isdisjoint(map(str.lower, members))]
    addresses = [person for person in own if not person.startswith("@")]
    return frozenset([*addresses, *(f"@{name.lower().removeprefix('@')}" for name in (*accounts, *teams))])


def in_words(groups: Iterable[Group]) -> str:
    return "; ".join(" or ".join(group) for group in groups)
